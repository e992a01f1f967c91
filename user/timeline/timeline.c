#include "timeline/timeline.h"

#include "bpf/process_events.h"
#include "timeline/calls/calls.h"
#include "timeline/conn/horizon.h"
#include "timeline/conn/quiet.h"
#include "timeline/conn/room.h"
#include "timeline/conn/sockets.h"
#include "timeline/conn/waking.h"
#include "timeline/emit/apps.h"
#include "timeline/emit/blocks.h"
#include "timeline/emit/children.h"
#include "timeline/emit/counts.h"
#include "timeline/emit/workers.h"
#include "timeline/join/attempts.h"
#include "timeline/join/callers.h"
#include "timeline/join/dials.h"
#include "timeline/join/ending.h"
#include "timeline/join/expiry.h"
#include "timeline/join/firings.h"
#include "timeline/join/roles.h"
#include "timeline/join/threads.h"
#include "timeline/join/unread.h"
#include "timeline/look/look.h"
#include "timeline/model/lifetime.h"
#include "timeline/model/stubs.h"
#include "timeline/model/tenants.h"
#include "timeline/model/weight.h"

#define SWEEP_NS (10 * SECOND_NS)
#define IDLE_PROCESSES_MAX 4096
#define IDLE_TENANTS_MAX 2048

struct timeline {
	struct model model;
	struct follower follower;
	struct joiner joiner;
	struct emitter emitter;
	uint64_t swept_mono_ns;
	uint32_t kernel_lost;
	uint64_t misses; /* as of the last horizon */
};

/* The tables that have bounds of their own. Connections and exchanges get what these leave. */
static size_t weigh_tables(const struct timeline *timeline)
{
	const struct model *model = &timeline->model;
	const struct emitter *emitter = &timeline->emitter;

	return sizeof(*timeline) + WEIGHT_OF_SPARES + attempts_weight(model->options.has_id_probe) +
	       counts_weight(emitter->counts) + workers_weight(emitter->workers) +
	       apps_weight(emitter->apps) + children_weight() + calls_weight(emitter->calls) +
	       blocks_weight(emitter->blocks) +
	       HASH_COUNT(model->tenants) * weight_of_hashed(sizeof(struct tenant));
}

static void share_out_bytes(struct timeline *timeline)
{
	size_t all = timeline->model.options.bytes_max ?: TIMELINE_BYTES_MAX;

	timeline->follower.bytes_max =
		(all - earlier(weigh_tables(timeline), all)) * TIMELINE_FILL_PERCENT / 100;
}

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = memory_checked(calloc(1, sizeof(*timeline)));

	timeline->model.options = *options;
	timeline->model.nobody.is_proxy = options->edge_is_proxy;

	timeline->emitter.model = &timeline->model;
	COPY_TEXT(timeline->emitter.host, options->host);
	timeline->emitter.counts = counts_new();
	timeline->emitter.workers = workers_new();
	timeline->emitter.apps = apps_new(&timeline->model);
	timeline->emitter.children = children_new(&timeline->model);
	timeline->emitter.calls = calls_new();
	timeline->emitter.blocks = blocks_new();

	timeline->joiner.model = &timeline->model;
	timeline->joiner.emitter = &timeline->emitter;
	timeline->joiner.attempts = attempts_new();

	timeline->follower.model = &timeline->model;
	timeline->follower.joiner = &timeline->joiner;
	timeline->follower.emitter = &timeline->emitter;
	share_out_bytes(timeline);
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	expiry_discard_all(&timeline->joiner);
	room_clear_shelf(&timeline->follower);
	sockets_clear(&timeline->follower);
	while (timeline->model.stubs.count)
		stubs_drop_any(&timeline->model);
	dials_expire(&timeline->joiner, 0);
	lifetime_collect(&timeline->model);
	lifetime_sweep_processes(&timeline->model);
	tenants_sweep(&timeline->model, true);
	attempts_free(timeline->joiner.attempts);
	blocks_free(timeline->emitter.blocks);
	workers_free(timeline->emitter.workers);
	calls_free(timeline->emitter.calls);
	apps_free(timeline->emitter.apps);
	children_free(timeline->emitter.children);
	counts_free(timeline->emitter.counts);
	free(timeline);
}

static void take_io(struct timeline *timeline, const struct io_event *event, size_t size)
{
	if (!(event->head.flags & EVENT_CAPTURED))
		sockets_io(&timeline->follower, event, NULL);
	else if (event->length <= size - sizeof(*event))
		sockets_io(&timeline->follower, event, (const uint8_t *)(event + 1));
}

static void take_probe(struct timeline *timeline, const struct probe_event *event, size_t size)
{
	bool has_id = event->head.flags & EVENT_HAS_ID;

	if (event->kind < PROBE_COUNT && (!has_id || event->id_length <= size - sizeof(*event)))
		firings_take(&timeline->joiner, event, has_id ? (const char *)(event + 1) : NULL);
}

static void take_refusal(struct timeline *timeline, const struct refusal_event *event)
{
	counts_refusal(&timeline->emitter, event, tenants_get(&timeline->model, event->tenant));
}

/* The switch has no default, so that the compiler reports a type of event that it lacks. */
static void dispatch(struct timeline *timeline, const void *event, size_t size)
{
	switch ((enum event_type)((const struct event_head *)event)->type) {
	case EVENT_OPEN:
		if (size >= sizeof(struct open_event))
			sockets_open(&timeline->follower, event);
		break;
	case EVENT_OWNER:
		if (size >= sizeof(struct owner_event))
			sockets_change(&timeline->follower, event);
		break;
	case EVENT_ESTABLISHED:
		if (size >= sizeof(struct established_event))
			sockets_change(&timeline->follower, event);
		break;
	case EVENT_HANDSHAKE:
	case EVENT_PEER_FIN:
	case EVENT_PEER_RESET:
	case EVENT_SHUTDOWN:
	case EVENT_GONE:
	case EVENT_STILL_OPEN:
		sockets_change(&timeline->follower, event);
		break;
	case EVENT_READ:
	case EVENT_WRITE:
		if (size >= sizeof(struct io_event))
			take_io(timeline, event, size);
		break;
	case EVENT_PACKET:
		if (size >= sizeof(struct packet_event))
			sockets_packet(&timeline->follower, event);
		break;
	case EVENT_REFUSAL:
		if (size >= sizeof(struct refusal_event))
			take_refusal(timeline, event);
		break;
	case EVENT_PROBE:
		if (size >= sizeof(struct probe_event))
			take_probe(timeline, event, size);
		break;
	case EVENT_WAIT:
		if (size >= sizeof(struct wait_event))
			threads_wait(&timeline->joiner, event);
		break;
	case EVENT_WIRE:
		if (size >= sizeof(struct wire_event))
			sockets_change(&timeline->follower, event);
		break;
	case EVENT_APP:
		if (size >= sizeof(struct app_event))
			apps_take(timeline->emitter.apps, event, size);
		break;
	case EVENT_CHILD:
		if (size >= sizeof(struct child_event))
			children_take(timeline->emitter.children, event);
		break;
	case EVENT_TURN:
		if (size >= sizeof(struct turn_event))
			blocks_take(&timeline->emitter, event);
		break;
	case EVENT_WORKER:
		if (size >= sizeof(struct worker_event))
			workers_take(timeline->emitter.workers, event);
		break;
	case EVENT_CALL:
		if (size >= sizeof(struct call_event))
			callers_take(&timeline->joiner, event, size);
		break;
	case EVENT_ROLE:
		if (size >= sizeof(struct role_event))
			roles_take(&timeline->joiner, event);
		break;
	case EVENT_TYPE_COUNT:
		break;
	}
}

/* Any open request may have lost a stamp, and would blame the wrong segment. */
static void note_kernel_loss(struct timeline *timeline, uint32_t lost)
{
	if ((int32_t)(lost - timeline->kernel_lost) <= 0)
		return;
	timeline->kernel_lost = lost;
	emitter_note_blindness(&timeline->emitter);
	timeline->model.doubt_until_mono_ns = timeline->model.now_mono_ns + DOUBT_NS;
	calls_break(timeline->emitter.calls, timeline->model.now_mono_ns);
	expiry_discard_all(&timeline->joiner);
	lifetime_collect(&timeline->model);
	quiet_end_all(&timeline->follower, expiry_discard);
}

void timeline_event(struct timeline *timeline, const void *bytes, size_t size)
{
	const struct event_head *event = bytes;

	if (size < sizeof(*event) || !event->mono_ns || event->mono_ns >> 60)
		return;
	if (event->mono_ns > timeline->model.now_mono_ns)
		timeline->model.now_mono_ns = event->mono_ns;
	note_kernel_loss(timeline, event->lost);
	if (waking_take(&timeline->follower, bytes, size))
		dispatch(timeline, bytes, size);
	lifetime_collect(&timeline->model);
	room_make(&timeline->follower);
}

void timeline_tenant(struct timeline *timeline, const struct tenant_news *news)
{
	tenants_take(&timeline->model, news);
}

uint64_t timeline_awaits_until(const struct timeline *timeline, const void *bytes, size_t size)
{
	const struct event_head *event = bytes;
	uint64_t key = 0;

	if (size >= sizeof(struct owner_event) && event->type == EVENT_OWNER)
		key = ((const struct owner_event *)event)->tenant;
	else if (size >= sizeof(struct open_event) && event->type == EVENT_OPEN)
		key = ((const struct open_event *)event)->tenant;
	else if (size >= sizeof(struct refusal_event) && event->type == EVENT_REFUSAL)
		key = ((const struct refusal_event *)event)->tenant;
	return key ? tenants_awaited_until(&timeline->model, key, event->mono_ns) : 0;
}

static void advance(struct timeline *timeline, uint64_t now_mono_ns)
{
	const struct kernel_shared *shared = timeline->model.options.shared;

	if (now_mono_ns <= timeline->model.now_mono_ns)
		return;
	timeline->model.now_mono_ns = now_mono_ns;
	/* With no event after a loss, only the shared page tells of it. */
	if (shared)
		note_kernel_loss(timeline, shared->lost_events);
}

/* A connection that has been silent since a loss has most likely had its close lost. */
static void expire_conns(struct timeline *timeline)
{
	const struct model *model = &timeline->model;
	struct conn *conn;

	MODEL_FOREACH_CONN(model, conn)
	if (!conn->is_retired && conn->used_mono_ns + DOUBT_NS <= model->doubt_until_mono_ns &&
	    conn->used_mono_ns + 2 * OPEN_MAX_NS <= model->now_mono_ns)
		room_forget(&timeline->follower, conn);
}

static void sweep(struct timeline *timeline)
{
	timeline->swept_mono_ns = timeline->model.now_mono_ns;
	unread_write_all(&timeline->joiner, OPEN_MAX_NS);
	expire_conns(timeline);
	dials_expire(&timeline->joiner, OPEN_MAX_NS);
	lifetime_collect(&timeline->model);
	lifetime_sweep_processes(&timeline->model);
	tenants_sweep(&timeline->model, false);
}

void timeline_tick(struct timeline *timeline, uint64_t now_mono_ns)
{
	struct model *model = &timeline->model;

	advance(timeline, now_mono_ns);
	expiry_tick(&timeline->joiner);
	lifetime_collect(model);
	share_out_bytes(timeline);
	while (quiet_expire_next(&timeline->follower))
		room_make(&timeline->follower);
	quiet_tick(&timeline->follower);
	room_make(&timeline->follower);
	counts_write(&timeline->emitter, false);
	if (model->now_mono_ns - timeline->swept_mono_ns >= SWEEP_NS ||
	    HASH_COUNT(model->processes) > model->conn_count + IDLE_PROCESSES_MAX ||
	    HASH_COUNT(model->tenants) > 2 * model->conn_count + IDLE_TENANTS_MAX)
		sweep(timeline);
}

void timeline_finish(struct timeline *timeline, uint64_t now_mono_ns)
{
	advance(timeline, now_mono_ns);
	unread_write_all(&timeline->joiner, 0);
	expiry_write_all(&timeline->joiner);
	lifetime_collect(&timeline->model);
	quiet_end_all(&timeline->follower, ending_conclude);
	counts_write(&timeline->emitter, true);
}

/* These losses are only counted, so their times are not known. */
static uint64_t count_misses(const struct timeline_options *options)
{
	const struct kernel_shared *shared = options->shared;
	uint64_t count = provider_set_dropped(options->providers);

	for (int miss = 0; shared && miss < MISS_COUNT; miss++)
		count += shared->misses[miss];
	return count + (shared ? shared->lost_events : 0);
}

struct timeline_horizon timeline_horizon(struct timeline *timeline)
{
	uint64_t misses = count_misses(&timeline->model.options);

	if (misses != timeline->misses)
		emitter_note_blindness(&timeline->emitter);
	timeline->misses = misses;

	uint64_t oldest_mono_ns = horizon_find(&timeline->follower);

	return (struct timeline_horizon){timeline->emitter.blind_mono_ns,
					 earlier(oldest_mono_ns, timeline->model.now_mono_ns),
					 oldest_mono_ns != UINT64_MAX};
}

void timeline_look(struct timeline *timeline, const struct open_judge *judge,
		   struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open)
{
	look_take(&timeline->follower, judge, list, open);
}

uint64_t timeline_unbound_probes(const struct timeline *timeline)
{
	return timeline->joiner.unbound_probes;
}

struct timeline_usage timeline_usage(const struct timeline *timeline)
{
	const struct model *model = &timeline->model;
	struct timeline_usage usage = {.bytes = weigh_tables(timeline) + model->bytes,
				       .stubs = model->stubs.count};
	const struct conn *conn;

	MODEL_FOREACH_CONN(model, conn)
	usage.unpacked_conns++;
	return usage;
}
