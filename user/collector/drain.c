#include "collector/drain.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/time.h"
#include "bpf/events.h"

#define BATCH_EVENTS 4096
#define TURN_EVENTS 64
/*
 * The kernel wakes the collector once the ring holds this many bytes. Light traffic is left to the
 * timer, because a wake-up costs more than the work. Heavy traffic is taken in small batches,
 * because a longer one would hold a core while the receiver's processes wait for it.
 */
#define LIGHT_WAKE_BYTES (EVENT_RING_SIZE / 4)
#define HEAVY_WAKE_BYTES (128 * 1024)
#define PREFETCHED_BYTES 512
#define CACHE_LINE_BYTES 64
#define NEWS_POLL_MS 5
#define NEWS_BATCH 256

struct drain {
	struct ring_buffer *ring;
	struct kernel_shared *shared;
	struct timeline *timeline;
	int ring_fd, news_fd;
	unsigned taken;
	uint64_t event_mono_ns, stop_mono_ns;
	uint64_t interval_mono_ns, interval_bytes; /* when this interval began, and its traffic */
	bool is_heavy;
};

/*
 * A batch can take a millisecond, so in light traffic the collector yields its core to any callback
 * that waits for it. With a backlog or heavy traffic it does not, or a busy host would starve it.
 */
static void give_way(const struct drain *drain)
{
	if (__atomic_load_n(&drain->shared->wake_bytes, __ATOMIC_RELAXED) == LIGHT_WAKE_BYTES)
		sched_yield();
}

bool drain_take_news(struct drain *drain)
{
	struct tenant_news news;
	ssize_t size = sizeof(news);

	for (int i = 0; i < NEWS_BATCH && size == sizeof(news); i++) {
		size = recv(drain->news_fd, &news, sizeof(news), MSG_DONTWAIT);
		if (size == sizeof(news))
			timeline_tenant(drain->timeline, &news);
	}
	return size > 0 || (size < 0 && errno == EAGAIN);
}

/*
 * The namer is seldom behind the collector. If it is, events stay in the ring meanwhile, but only
 * until that is half full: the kernel side then clears `wake_bytes`.
 */
static void await_news(struct drain *drain, const void *event, size_t size)
{
	uint32_t *wake_bytes = &drain->shared->wake_bytes;
	uint32_t before = __atomic_exchange_n(wake_bytes, EVENT_RING_SIZE / 2, __ATOMIC_RELAXED);

	while (drain_take_news(drain) && __atomic_load_n(wake_bytes, __ATOMIC_RELAXED) &&
	       (uint64_t)time_now_ns(CLOCK_MONOTONIC) <
		       timeline_awaits_until(drain->timeline, event, size))
		poll(&(struct pollfd){.fd = drain->news_fd, .events = POLLIN}, 1, NEWS_POLL_MS);
	if (__atomic_load_n(wake_bytes, __ATOMIC_RELAXED))
		__atomic_store_n(wake_bytes, before, __ATOMIC_RELAXED);
}

static int on_event(void *context, void *event, size_t size)
{
	struct drain *drain = context;

	/* Another core wrote the ring, so the next events are fetched while this one is handled. */
	for (size_t ahead = 0; ahead < PREFETCHED_BYTES; ahead += CACHE_LINE_BYTES)
		__builtin_prefetch((char *)event + size + ahead);
	drain->event_mono_ns = ((struct event_head *)event)->mono_ns;
	if (drain->event_mono_ns > drain->stop_mono_ns)
		return -ETIME;
	if (timeline_awaits_until(drain->timeline, event, size))
		await_news(drain, event, size);
	timeline_event(drain->timeline, event, size);
	drain->interval_bytes += size;
	if (++drain->taken % TURN_EVENTS == 0)
		give_way(drain);
	return drain->taken < BATCH_EVENTS ? 0 : -EAGAIN;
}

struct drain *drain_open(const struct attachment *attachment,
			 const struct timeline_options *options)
{
	struct timeline_options with_shared = *options;
	struct drain *drain = memory_checked(calloc(1, sizeof(*drain)));

	drain->ring_fd = attachment->ring_fd;
	drain->news_fd = attachment->news_fd;
	drain->stop_mono_ns = UINT64_MAX;
	void *page = mmap(NULL, sizeof(*drain->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			  attachment->shared_fd, 0);

	if (page != MAP_FAILED) {
		drain->shared = with_shared.shared = page;
		drain->shared->wake_bytes = LIGHT_WAKE_BYTES;
		drain->ring = ring_buffer__new(drain->ring_fd, on_event, drain, NULL);
	}
	if (drain->ring)
		drain->timeline = timeline_new(&with_shared);
	if (drain->timeline)
		return drain;
	int cause = errno;

	drain_close(drain);
	errno = cause;
	return NULL;
}

void drain_close(struct drain *drain)
{
	if (!drain)
		return;
	timeline_free(drain->timeline);
	ring_buffer__free(drain->ring);
	if (drain->shared)
		munmap(drain->shared, sizeof(*drain->shared));
	free(drain);
}

int drain_fd(const struct drain *drain)
{
	return drain->ring_fd;
}

static void ask_for_wake(struct drain *drain, uint64_t mono_ns)
{
	uint64_t elapsed_ms = (mono_ns - drain->interval_mono_ns) / 1000000;

	if (elapsed_ms >= DRAIN_INTERVAL_MS) {
		drain->is_heavy =
			drain->interval_bytes / elapsed_ms > LIGHT_WAKE_BYTES / DRAIN_INTERVAL_MS;
		drain->interval_mono_ns = mono_ns;
		drain->interval_bytes = 0;
	}
	__atomic_store_n(&drain->shared->wake_bytes,
			 drain->is_heavy ? HEAVY_WAKE_BYTES : LIGHT_WAKE_BYTES, __ATOMIC_RELAXED);
}

bool drain_run(struct drain *drain)
{
	uint64_t started_mono_ns = (uint64_t)time_now_ns(CLOCK_MONOTONIC);

	drain->taken = 0;
	bool more = ring_buffer__consume(drain->ring) == -EAGAIN;

	if (!more)
		ask_for_wake(drain, started_mono_ns);
	timeline_tick(drain->timeline, more ? drain->event_mono_ns : started_mono_ns);
	return more;
}

void drain_finish(struct drain *drain)
{
	drain->stop_mono_ns = (uint64_t)time_now_ns(CLOCK_MONOTONIC);
	do
		drain->taken = 0;
	while (ring_buffer__consume(drain->ring) == -EAGAIN);
	timeline_finish(drain->timeline, drain->stop_mono_ns);
}

struct timeline_horizon drain_horizon(struct drain *drain)
{
	return timeline_horizon(drain->timeline);
}

void drain_look(struct drain *drain, const struct open_judge *judge,
		struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open)
{
	timeline_look(drain->timeline, judge, list, open);
}

const struct kernel_shared *drain_shared(const struct drain *drain)
{
	return drain->shared;
}

uint64_t drain_unbound_probes(const struct drain *drain)
{
	return timeline_unbound_probes(drain->timeline);
}
