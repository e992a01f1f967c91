/* Crowds of requests whose proxy cannot connect, so that every dial fits several of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "tests/unit/scene.h"

#define CROWD 8
#define REQUEST "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=%d"
#define ANSWER "HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn edges[CROWD];

static const char *text(const char *format, int number)
{
	static char made[128];

	snprintf(made, sizeof(made), format, number);
	scene.now_us += 50;
	return made;
}

static void receive_all(void)
{
	scene_start();
	for (int i = 0; i < CROWD; i++)
		edges[i] = scene_arrive(1), scene_accept(&edges[i], SCENE_PROXY);
	for (int i = 0; i < CROWD; i++) {
		scene_packet(&edges[i], text(REQUEST, i));
		scene_read(&edges[i], text(REQUEST, i));
	}
}

/* The requests take `servers` ports in turn. */
static void refuse_all(uint16_t first_port, int servers)
{
	for (int i = 0; i < CROWD; i++) {
		struct scene_conn dial = scene_dial(first_port + i % servers);

		/* Later dials last longer, and so fill more of any wait. */
		scene.now_us += 20 + i;
		scene_note(&dial, EVENT_PEER_RESET), scene_note(&dial, EVENT_GONE);
	}
}

static void answer_all(int status)
{
	for (int i = 0; i < CROWD; i++)
		scene_write(&edges[i], text(ANSWER, status)), scene_note(&edges[i], EVENT_GONE);
	scene_play((struct timeline_options){0});
	assert_int_equal(scene_count(RECORD_CALLBACK), CROWD);
}

static void assert_each(size_t tries, enum segment segment, int least_ms)
{
	for (size_t i = 0; i < CROWD; i++) {
		const struct callback *callback = &scene_record(RECORD_CALLBACK, i)->callback;

		assert_int_equal(callback->hop_count, 1 + tries);
		assert_int_equal(callback->hops[1].result, HOP_REFUSED);
		assert_true(callback->segment_us[segment] >= least_ms * 1000L);
	}
}

static void each_gets_one_refusal(void **state)
{
	receive_all(), refuse_all(8080, 1), answer_all(502);
	assert_each(1, SEGMENT_PROXY, 0);
}

static void each_gets_one_refusal_from_each_server(void **state)
{
	receive_all(), refuse_all(8080, 1), refuse_all(8081, 1), answer_all(502);
	assert_each(2, SEGMENT_FAILOVER, 0);
}

static void pauses_between_tries_are_failover(void **state)
{
	for (int servers = 1; servers <= 2; servers++)
		for (int busy_ms = 0; busy_ms <= 10; busy_ms += 5) {
			receive_all(), scene_wait_ms(busy_ms), refuse_all(8080, servers);
			for (int retry = 0; retry < 3; retry++)
				scene_wait_ms(1000), refuse_all(8080, servers);
			scene_wait_ms(busy_ms), answer_all(503);
			assert_each(2, SEGMENT_FAILOVER, 3000);
		}
}

static void a_server_that_comes_back_was_failed_over_to(void **state)
{
	receive_all(), scene_wait_ms(10), refuse_all(8080, 1), scene_wait_ms(1000);
	for (int i = 0; i < CROWD; i++) {
		struct scene_conn upstream = scene_dial(8080);

		scene_note(&upstream, EVENT_ESTABLISHED);
		scene_write(&upstream, text(REQUEST, i));
		scene_read(&upstream, text(ANSWER, 200)), scene_note(&upstream, EVENT_GONE);
	}
	answer_all(200);
	assert_each(2, SEGMENT_FAILOVER, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_gets_one_refusal),
		cmocka_unit_test(each_gets_one_refusal_from_each_server),
		cmocka_unit_test(pauses_between_tries_are_failover),
		cmocka_unit_test(a_server_that_comes_back_was_failed_over_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
