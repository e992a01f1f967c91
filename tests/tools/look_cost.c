/*
 * Prints what crowds cost the timeline: the CPU time of a look at the open callbacks, that of a
 * second of callbacks beside quiet traffic, and the most memory that floods make it take.
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "tests/unit/shop.h"

#define DATABASE 5432
#define LOOKS 9

static void idle(int number)
{
	struct scene_conn edge = receive(SHOP_APP, shop_notice(number));

	scene_write(&edge, SHOP_OK);
}

static void long_poll(int number)
{
	receive(SHOP_APP, "GET /poll HTTP/1.1\r\nHost: shop\r\n\r\n");
}

static void unread(int number)
{
	struct scene_conn edge = scene_arrive(0);

	scene_packet(&edge, shop_notice(number));
}

static void on_thread(int number)
{
	receive(SCENE_PROXY, shop_notice(number));
	forward(number < 1000 ? SHOP_APP + number : 0, shop_notice(number));
	if (number < 1000)
		sleep_on_call(SHOP_APP + number, DATABASE);
}

/* Other work of the loop fills the log of calls. */
static void on_loop(int number)
{
	receive(SCENE_PROXY, shop_notice(number));
	forward(SHOP_APP, shop_notice(number));
	if (number >= 3000)
		call(SHOP_APP, number, DATABASE, CALL_ASKS);
	for (int i = 0; i < 2; i++) {
		call(SHOP_APP, 1, DATABASE + 1, CALL_ASKS);
		scene.now_us += 100;
		call(SHOP_APP, 1, DATABASE + 1, CALL_HEARS);
	}
}

static void hanging(int number)
{
	shop_open(SHOP_APP, shop_notice(number));
}

static void identical(int number)
{
	if (number < 1250)
		receive(SCENE_PROXY, shop_notice(number / 25));
	else
		forward(SHOP_APP + number % 1000, shop_notice((number - 1250) / 25));
}

static void dialing(int number)
{
	receive(SCENE_PROXY, shop_notice(number));
	scene_dial(8080);
}

static const struct {
	const char *name;
	void (*add)(int number);
	int count;
} crowds[] = {
	{"5 callbacks on threads", on_thread, 5},
	{"30,000 idle connections", idle, 30000},
	{"16,000 long polls", long_poll, 16000},
	{"12,000 unread requests", unread, 12000},
	{"5,000 callbacks for 1,000 threads", on_thread, 5000},
	{"5,000 callbacks on an event loop", on_loop, 5000},
	{"8,000 callbacks that hang on an event loop", hanging, 8000},
	{"1,250 callbacks, in identical sets of 25", identical, 2500},
	{"2,000 callbacks whose proxy cannot connect", dialing, 2000},
};

static void discard(void *context, const struct record *record)
{
}

static void measure_looks(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
		const struct open_callbacks *open = NULL;
		int64_t sum_ns = 0, most_ns = 0;

		scene_start();
		scene_open((struct timeline_options){.edge_is_proxy = true, .emit = discard});
		for (int number = 0; number < crowds[i].count; number++) {
			crowds[i].add(number);
			scene_feed();
		}
		for (int look = 0; look < LOOKS; look++) {
			int64_t ns = -time_now_ns(CLOCK_THREAD_CPUTIME_ID);

			scene_wait_ms(500);
			open = scene_look(SCOPE_CALLBACKS);
			ns += time_now_ns(CLOCK_THREAD_CPUTIME_ID);
			sum_ns += ns;
			most_ns = MAX(most_ns, ns);
		}
		printf("%-45s %6lld open, %5lld remote  mean %7.3f ms  most %7.3f ms\n",
		       crowds[i].name, (long long)open->count,
		       (long long)open->count_in[SEGMENT_REMOTE], (double)sum_ns / LOOKS / 1e6,
		       (double)most_ns / 1e6);
		scene_close();
	}
}

static struct line lines[32000];

/* A thousand callbacks a second on one connection, and a heartbeat of each stream every 20 s. */
static void measure_beside(const char *name, void (*add_line)(int number), int count, int beating)
{
	int64_t least_ns = INT64_MAX;

	scene_start();
	scene_open((struct timeline_options){.edge_is_proxy = true, .emit = discard});
	for (int number = 0; number < count; number++)
		add_line(number), scene_feed(), scene.now_us += 300;

	struct line line = shop_open(SHOP_APP, shop_notice(0));

	shop_answer(&line, SHOP_OK);
	for (int round = 0; round < 8; round++) {
		int64_t ns = -time_now_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int ms = 0; ms < 20000; ms++) {
			shop_ask(&line, shop_notice(20000 * round + ms)),
				shop_answer(&line, SHOP_OK);
			if ((ms + 1) * beating / 20000 > ms * beating / 20000)
				shop_answer(&lines[ms * beating / 20000], SHOP_CHUNK);
			scene.now_us += 980;
			scene_feed();
			if (ms % 500 == 0)
				scene_horizon(), scene_look(SCOPE_CALLBACKS);
		}
		least_ns = MIN(least_ns, ns + time_now_ns(CLOCK_THREAD_CPUTIME_ID));
	}
	printf("1,000 callbacks/s beside %-45s %.2f%% of a core, %4.1f MB\n", name,
	       (double)least_ns / 20e7, (double)scene_usage().bytes / (1 << 20));
	scene_close();
}

static void add_stream(int number)
{
	lines[number] = shop_stream(SHOP_APP, number);
}

static void add_http2(int number)
{
	lines[number].edge = shop_http2(SCENE_PROXY);
}

static void add_stream_or_http2(int number)
{
	(number < 7000 ? add_stream : add_http2)(number);
}

static void add_long_poll(int number)
{
	lines[number] = shop_open(SHOP_APP, shop_get(number));
}

static void add_callback(int number)
{
	lines[number] = shop_open(SHOP_APP, shop_notice(number));
}

static void add_half_a_head(int number)
{
	lines[number].edge = receive(SCENE_PROXY, "POST /slow HTTP/1.1\r\nX: ");
}

static void add_idle(int number)
{
	lines[number].edge = receive(SCENE_PROXY, shop_get(number));
	scene_write(&lines[number].edge, SHOP_OK);
}

static void add_unread(int number)
{
	lines[number].edge = scene_arrive(0);
	scene_packet(&lines[number].edge, shop_notice(number));
}

static void (*const floods[])(int number) = {
	add_stream, add_http2, add_idle, add_callback, add_unread, add_half_a_head, add_long_poll};

/* Each new connection takes the place of a random one, which leaves the heap full of holes. */
static void measure_floods(void)
{
	size_t most = 0;

	scene_start();
	scene_open((struct timeline_options){.edge_is_proxy = true, .emit = discard});

	size_t fixed = scene_usage().bytes, before = mallinfo2().arena;

	for (size_t step = 0; step < 3 * ARRAY_SIZE(floods) * ARRAY_SIZE(lines); step++) {
		size_t flood = step / ARRAY_SIZE(lines), number = random() % ARRAY_SIZE(lines);
		struct line *line = &lines[number];

		scene_note(&line->edge, EVENT_GONE), scene_note(&line->way.upstream, EVENT_GONE);
		scene_note(&line->way.inner, EVENT_GONE);
		*line = (struct line){0};
		floods[flood * (1 + flood / ARRAY_SIZE(floods)) % ARRAY_SIZE(floods)]((int)number);
		scene_feed(), scene.now_us += 300;
		if (step % 1600 == 0) {
			scene_horizon(), scene_look(SCOPE_CALLBACKS);
			most = MAX(most, mallinfo2().arena - before);
		}
	}
	printf("%zu floods in turn: at most %.1f MB of heap, and %.1f MB of fixed tables\n",
	       3 * ARRAY_SIZE(floods), (double)most / (1 << 20), (double)fixed / (1 << 20));
	scene_close();
}

int main(void)
{
	/* First, while the heap has no holes. */
	measure_floods();
	measure_looks();
	measure_beside("nothing", NULL, 0, 0);
	measure_beside("7,000 streams, 5,000 idle HTTP/2 connections", add_stream_or_http2, 12000,
		       7000);
	measure_beside("7,000 long polls", add_long_poll, 7000, 0);
	return 0;
}
