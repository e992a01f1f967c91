/* Random crowds of callbacks through one proxy, with events dropped and reordered. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/scene.h"

#define SEEDS 150
#define CROWD 12
#define FIRST_APP 1000 /* request N goes to /N, and is served by process FIRST_APP + N */
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define DENIED "HTTP/1.1 429 Later\r\nContent-Length: 0\r\n\r\n"

enum likeness {
	DISTINCT_BODIES,
	DISTINCT_HEADERS,
	IDENTICAL
};

struct totals {
	int exact, ambiguous, denied, lost;
};

static unsigned short random_state[3];

static unsigned below(unsigned limit)
{
	return nrand48(random_state) % limit;
}

/* Stories have microseconds of their own, so no two events of different ones coincide. */
static void pause_ms(unsigned limit)
{
	scene_wait_ms(1 + below(limit));
}

static void tell_story(int number, enum likeness likeness)
{
	const char *format =
		"POST /%d HTTP/1.1\r\nSignature: %d\r\nContent-Length: 5\r\n\r\nid=%02d";
	int signature = likeness == DISTINCT_HEADERS ? number : 0;
	int id = likeness == DISTINCT_BODIES ? number : 0;
	char received[128], forwarded[128];

	snprintf(received, sizeof(received), format, number, signature, id);
	snprintf(forwarded, sizeof(forwarded), format, 99, signature, id);
	scene.story = number;
	scene.now_us = 1000000 + number;
	pause_ms(200);
	struct scene_conn edge = scene_arrive(1);

	scene_accept(&edge, SCENE_PROXY), scene_packet(&edge, received),
		scene_read(&edge, received);
	pause_ms(60);
	if (number % 6 == 5) {
		scene_write(&edge, DENIED);
		return;
	}
	struct scene_conn upstream = scene_dial(8080), inner = scene_connect(&upstream);

	pause_ms(3), scene_write(&upstream, forwarded);
	pause_ms(20), scene_accept(&inner, FIRST_APP + number), scene_read(&inner, forwarded);
	pause_ms(60), scene_write(&inner, OK), scene_note(&inner, EVENT_GONE);
	pause_ms(3), scene_read(&upstream, OK), scene_note(&upstream, EVENT_GONE);
	pause_ms(10), scene_write(&edge, OK), scene_note(&edge, EVENT_GONE);
}

static int by_time(const void *a, const void *b)
{
	const struct scene_event *x = &scene.events[*(const size_t *)a];
	const struct scene_event *y = &scene.events[*(const size_t *)b];

	if (x->head.mono_ns != y->head.mono_ns)
		return x->head.mono_ns < y->head.mono_ns ? -1 : 1;
	return x < y ? -1 : 1;
}

/* Puts the stories in the ring as the kernel would: nearly in time order, and with its losses. */
static void fill_ring(unsigned drop_percent, bool reorder)
{
	static struct scene_event ring[SCENE_EVENTS_MAX];
	static size_t order[SCENE_EVENTS_MAX];
	uint8_t conn_losses[3 * CROWD + 1] = {0};
	size_t kept = 0;
	uint32_t lost = 0;

	for (size_t i = 0; i < scene.event_count; i++)
		order[i] = i;
	qsort(order, scene.event_count, sizeof(order[0]), by_time);
	for (size_t i = 0; i < scene.event_count; i++) {
		if (reorder && i + 1 < scene.event_count && !below(3) &&
		    scene.events[order[i]].story != scene.events[order[i + 1]].story) {
			size_t overtaken = order[i];

			order[i] = order[i + 1];
			order[i + 1] = overtaken;
		}
		ring[kept] = scene.events[order[i]];
		struct event_head *head = &ring[kept].head;

		head->lost = lost;
		head->conn_losses = conn_losses[head->conn];
		if (below(100) >= drop_percent) {
			kept++;
		} else {
			lost++;
			conn_losses[head->conn] += head->type != EVENT_PACKET;
		}
	}
	memcpy(scene.events, ring, kept * sizeof(ring[0]));
	scene.event_count = kept;
	scene.now_us = 2000000;
}

static void check(const struct callback *callback, struct totals *totals)
{
	int number = (int)strtol(callback->path + 1, NULL, 10);
	int64_t sum_us = 0;

	for (int i = 0; i < SEGMENT_COUNT; i++) {
		if (callback->segment_us[i] == NUMBER_NULL)
			continue;
		assert_true(callback->segment_us[i] >= 0);
		sum_us += callback->segment_us[i];
	}
	assert_int_equal(sum_us, callback->total_us);
	if (callback->link == LINK_AMBIGUOUS) {
		assert_true(callback->received_at == NUMBER_NULL && callback->hop_count == 1);
		totals->ambiguous++;
	} else if (callback->link == LINK_EXACT && callback->hops[1].pid != NUMBER_NULL) {
		assert_int_equal(callback->hops[1].pid, FIRST_APP + number);
		totals->exact++;
	} else if (callback->answered_by == ANSWERED_BY_EDGE) {
		assert_int_equal(callback->status, 429);
		totals->denied++;
	}
}

static struct totals run_crowds(enum likeness likeness, unsigned drop_percent, bool reorder)
{
	struct totals totals = {0};

	for (unsigned short seed = 1; seed <= SEEDS; seed++) {
		memcpy(random_state, (unsigned short[3]){0, seed, seed}, sizeof(random_state));
		scene_start();
		for (int number = 0; number < CROWD; number++)
			tell_story(number, likeness);
		fill_ring(drop_percent, reorder);
		scene_play((struct timeline_options){0});
		for (size_t i = 0; i < scene.record_count; i++) {
			if (scene.records[i].type == RECORD_CALLBACK)
				check(&scene.records[i].callback, &totals);
			else if (scene.records[i].type == RECORD_LOSS)
				totals.lost++;
		}
	}
	return totals;
}

static void joins_all_that_differ_in_body_or_header(void **state)
{
	for (int likeness = DISTINCT_BODIES; likeness <= DISTINCT_HEADERS; likeness++) {
		struct totals totals = run_crowds(likeness, 0, true);

		assert_int_equal(totals.exact, SEEDS * CROWD * 5 / 6);
		assert_int_equal(totals.denied, SEEDS * CROWD / 6);
	}
}

static void never_swaps_identical_requests(void **state)
{
	for (int reorder = 0; reorder < 2; reorder++) {
		struct totals totals = run_crowds(IDENTICAL, 0, reorder);

		assert_int_equal(totals.exact + totals.ambiguous + totals.denied, SEEDS * CROWD);
		assert_true(totals.exact > SEEDS && totals.ambiguous > SEEDS);
	}
}

static void joins_nothing_wrongly_when_events_are_lost(void **state)
{
	for (int likeness = DISTINCT_BODIES; likeness <= IDENTICAL; likeness++) {
		struct totals totals = run_crowds(likeness, 1, true);

		assert_true(totals.exact > SEEDS / 2 && totals.lost > SEEDS / 2);
		run_crowds(likeness, 10, true);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(joins_all_that_differ_in_body_or_header),
		cmocka_unit_test(never_swaps_identical_requests),
		cmocka_unit_test(joins_nothing_wrongly_when_events_are_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
