/* Random crowds of identical callbacks through a proxy that tries one upstream after another. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "tests/unit/scene.h"

#define SEEDS 1500
#define CROWD 8
#define TRIES 3
#define FIRST_PORT 1000 /* try T of request N goes to port FIRST_PORT + 10 * N + T */
#define REQUEST "POST /%d HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=1"
#define ANSWER "HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n"

static unsigned short random_state[3];
static int try_counts[CROWD];

static unsigned below(unsigned limit)
{
	return nrand48(random_state) % limit;
}

/* Stories have microseconds of their own, so no two events of different ones coincide. */
static void pause_ms(unsigned limit)
{
	scene_wait_ms(1 + below(limit));
}

/* Returns the upstream's status, or 0 if it closed without one. */
static int tell_try(int port, const char *forwarded)
{
	static const int statuses[] = {200, 200, 200, 404, 500, 503, 0, 0};
	int status = statuses[below(ARRAY_SIZE(statuses))];
	struct scene_conn upstream = scene_dial(port);
	char answer[64];

	scene_note(&upstream, EVENT_ESTABLISHED);
	pause_ms(3), scene_write(&upstream, forwarded);
	pause_ms(40);
	snprintf(answer, sizeof(answer), ANSWER, status);
	if (status)
		scene_read(&upstream, answer);
	else
		scene_note(&upstream, EVENT_PEER_FIN);
	scene_note(&upstream, EVENT_GONE);
	return status;
}

static void tell_story(int number)
{
	char received[128], forwarded[128], answer[64];
	int status;

	snprintf(received, sizeof(received), REQUEST, number);
	snprintf(forwarded, sizeof(forwarded), REQUEST, 99);
	scene.now_us = 1000000 + number;
	pause_ms(400);
	struct scene_conn edge = scene_arrive(1);

	scene_accept(&edge, SCENE_PROXY), scene_packet(&edge, received);
	scene_read(&edge, received);
	try_counts[number] = 0;
	do {
		pause_ms(10);
		status = tell_try(FIRST_PORT + 10 * number + try_counts[number]++, forwarded);
	} while ((!status || status >= 500) && try_counts[number] < TRIES);
	snprintf(answer, sizeof(answer), ANSWER, status ?: 502);
	pause_ms(10), scene_write(&edge, answer), scene_note(&edge, EVENT_GONE);
}

static int by_time(const void *a, const void *b)
{
	const struct scene_event *x = a, *y = b;

	if (x->head.mono_ns != y->head.mono_ns)
		return x->head.mono_ns < y->head.mono_ns ? -1 : 1;
	return x->story - y->story;
}

static bool has_its_own_tries(const struct callback *callback)
{
	int number = (int)strtol(callback->path + 1, NULL, 10);

	if ((int)callback->hop_count != 1 + try_counts[number])
		return false;
	for (int i = 0; i < try_counts[number]; i++)
		if (strtol(strchr(callback->hops[1 + i].address, ':') + 1, NULL, 10) !=
		    FIRST_PORT + 10 * number + i)
			return false;
	return true;
}

static void a_record_has_all_of_its_own_tries_or_is_ambiguous(void **state)
{
	int certain = 0, failed_over = 0, wrong = 0;

	(void)state;
	for (unsigned short seed = 1; seed <= SEEDS; seed++) {
		memcpy(random_state, (unsigned short[3]){0, seed, seed}, sizeof(random_state));
		scene_start();
		for (int number = 0; number < CROWD; number++)
			tell_story(number);
		for (size_t i = 0; i < scene.event_count; i++)
			scene.events[i].story = (int)i;
		qsort(scene.events, scene.event_count, sizeof(scene.events[0]), by_time);
		scene.now_us = 2000000;
		scene_play((struct timeline_options){0});
		assert_int_equal(scene_count(RECORD_CALLBACK), CROWD);
		for (size_t i = 0; i < CROWD; i++) {
			const struct callback *callback =
				&scene_record(RECORD_CALLBACK, i)->callback;

			if (callback->link == LINK_AMBIGUOUS)
				continue;
			certain++;
			failed_over += callback->hop_count > 2;
			if (!has_its_own_tries(callback) && !wrong++)
				print_message("seed %d: %s has wrong tries\n", seed,
					      callback->path);
		}
	}
	print_message("%d of %d are certain, %d of those after a failure\n", certain, SEEDS * CROWD,
		      failed_over);
	assert_int_equal(wrong, 0);
	assert_true(certain > SEEDS * CROWD / 5 && failed_over > certain / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_record_has_all_of_its_own_tries_or_is_ambiguous),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
