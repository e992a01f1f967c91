/* Segment arithmetic, outcomes and marks, on events with known times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "record/names.h"
#include "tests/unit/scene.h"

#define HEAD "POST /pay HTTP/1.1\r\nContent-Length: 5\r\n\r\n"
#define BODY "id=e1"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define TIMEOUT "HTTP/1.1 504 Timeout\r\nContent-Length: 0\r\n\r\n"
#define APP 200

static struct scene_conn edge, upstream, inner;

static const struct callback *callback(size_t index)
{
	return &scene_record(RECORD_CALLBACK, index)->callback;
}

/* `expected` lists every segment that is not null or 0, in milliseconds. */
static void assert_segments(const struct callback *record, const char *expected)
{
	char text[512] = "";
	int64_t sum_us = 0;

	for (int i = 0; i < SEGMENT_COUNT; i++) {
		if (record->segment_us[i] == NUMBER_NULL || !record->segment_us[i])
			continue;
		sum_us += record->segment_us[i];
		snprintf(strchr(text, 0), 32, " %s=%g", segment_names[i],
			 (double)record->segment_us[i] / 1000);
	}
	assert_string_equal(text + 1, expected);
	assert_int_equal(sum_us, record->total_us);
}

static void receive(uint32_t pid)
{
	edge = scene_arrive(0);
	scene_accept(&edge, pid);
	scene_packet(&edge, HEAD BODY);
	scene_read(&edge, HEAD BODY);
}

static void forward(void)
{
	upstream = scene_dial(8080);
	inner = scene_connect(&upstream);
	scene_write(&upstream, HEAD BODY);
}

static void take_up(void)
{
	scene_accept(&inner, APP);
	scene_read(&inner, HEAD BODY);
}

static void answer(void)
{
	scene_write(&inner, OK);
	scene_read(&upstream, OK);
	scene_write(&edge, OK);
}

static void gives_each_stage_its_own_time(void **state)
{
	scene_start();
	edge = scene_arrive(1);
	scene_wait_ms(2), scene_accept(&edge, SCENE_PROXY);
	scene_wait_ms(3), scene_packet(&edge, HEAD);
	scene_wait_ms(4), scene_read(&edge, HEAD);
	scene_wait_ms(5), scene_packet(&edge, BODY);
	scene_wait_ms(2), scene_read(&edge, BODY);
	scene_wait_ms(3), upstream = scene_dial(8080);
	scene_wait_ms(7), inner = scene_connect(&upstream);
	scene_wait_ms(1), scene_write(&upstream, HEAD BODY);
	scene_wait_ms(8), scene_accept(&inner, APP);
	scene_wait_ms(9), scene_read(&inner, HEAD BODY);
	scene_wait_ms(10), scene_probe(APP, PROBE_ENTRY, NULL);
	scene_wait_ms(11), scene_write(&inner, OK)->times = (struct thread_times){1000, 2000, 3000};
	scene_wait_ms(6), scene_read(&upstream, OK);
	scene_wait_ms(6), scene_write(&edge, OK);
	scene_play((struct timeline_options){.has_entry_probe = true});

	assert_segments(callback(0), "tcp=1 edge_backlog=2 sender=3 edge_wait=4 upload=5 proxy=6 "
				     "connect=7 app_backlog=8 app_wait=9 dispatch=10 handler=11 "
				     "reply=12");
	assert_memory_equal(callback(0)->handler_us, ((int64_t[]){5000, 1000, 2000, 3000}), 32);
	assert_true(callback(0)->segment_us[SEGMENT_TLS] == NUMBER_NULL);
	assert_int_equal(callback(0)->link, LINK_EXACT);
	assert_int_equal(callback(0)->entry, ENTRY_USDT);
	assert_string_equal(callback(0)->peer, "10.0.0.9:40001");
	assert_string_equal(callback(0)->event_id, "e1");
}

static void takes_a_long_silence_out_of_the_total(void **state)
{
	scene_start();
	edge = scene_arrive(1);
	scene_accept(&edge, APP);
	scene_wait_ms(1500), scene_packet(&edge, HEAD BODY);
	scene_wait_ms(2), scene_read(&edge, HEAD BODY);
	scene_wait_ms(3), scene_write(&edge, OK);
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "app_wait=2 handler=3");
	assert_int_equal(callback(0)->idle_us, 1500000);
}

static void charges_a_late_100_continue_to_the_proxy(void **state)
{
	const char *head = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n";

	scene_start();
	edge = scene_arrive(0);
	scene_accept(&edge, SCENE_PROXY);
	scene_packet(&edge, head), scene_read(&edge, head);
	scene_wait_ms(50), scene_write(&edge, "HTTP/1.1 100 Continue\r\n\r\n");
	scene_wait_ms(3), scene_packet(&edge, BODY), scene_read(&edge, BODY);
	scene_write(&edge, OK);
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "upload=3 proxy=50");
	assert_int_equal(callback(0)->answered_by, ANSWERED_BY_EDGE);
}

static void charges_a_failed_connect_to_failover(void **state)
{
	scene_start();
	receive(SCENE_PROXY);
	struct scene_conn dead = scene_dial(8081);

	scene_wait_ms(900), scene_note(&dead, EVENT_SHUTDOWN), scene_note(&dead, EVENT_GONE);
	forward(), take_up();
	scene_wait_ms(2), answer();
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "failover=900 handler=2");
	assert_int_equal(callback(0)->hop_count, 3);
	assert_string_equal(callback(0)->hops[1].address, "127.0.0.1:8081");
	assert_int_equal(callback(0)->hops[1].result, HOP_ABANDONED);
}

static void leaves_a_health_check_out_of_a_held_request(void **state)
{
	scene_start();
	receive(SCENE_PROXY);
	scene_wait_ms(10);
	struct scene_conn check = scene_dial(8081);

	scene_note(&check, EVENT_PEER_RESET), scene_note(&check, EVENT_GONE);
	scene_wait_ms(590), forward(), take_up(), answer();
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "proxy=600");
}

static void marks_what_the_app_does_after_the_proxy_gave_up(void **state)
{
	scene_start();
	receive(SCENE_PROXY), forward();
	scene_wait_ms(700), scene_note(&upstream, EVENT_SHUTDOWN),
		scene_note(&upstream, EVENT_GONE);
	scene_wait_ms(1), scene_write(&edge, TIMEOUT);
	scene_wait_ms(99), take_up();
	scene_wait_ms(200), scene_write(&inner, OK);
	scene_play((struct timeline_options){0});

	assert_segments(callback(0), "app_backlog=700 reply=1");
	assert_true(callback(0)->received_at == NUMBER_NULL);
	assert_int_equal(scene_count(RECORD_MARK), 2);
	for (int i = 0; i < 2; i++) {
		const struct mark *mark = &scene_record(RECORD_MARK, i)->mark;

		assert_string_equal(mark->callback_id, callback(0)->id);
		assert_int_equal(mark->name, i ? MARK_HANDLED : MARK_RECEIVED);
		assert_int_equal(mark->at - callback(0)->arrived_at, i ? 1000000 : 800000);
	}
}

static void tells_a_half_close_from_a_hang_up(void **state)
{
	for (int hung_up = 0; hung_up < 2; hung_up++) {
		scene_start();
		receive(APP);
		scene_wait_ms(100), scene_note(&edge, EVENT_PEER_FIN);
		scene_wait_ms(200), scene_write(&edge, OK);
		if (hung_up)
			scene_note(&edge, EVENT_PEER_RESET);
		scene_play((struct timeline_options){0});
		assert_int_equal(callback(0)->outcome,
				 hung_up ? OUTCOME_SENDER_LEFT : OUTCOME_ANSWERED);
		assert_segments(callback(0), hung_up ? "handler=100" : "handler=300");
		assert_int_equal(scene_count(RECORD_MARK), hung_up);
	}
}

static void ends_a_request_after_five_minutes(void **state)
{
	scene_start();
	receive(SCENE_PROXY), forward(), take_up();
	scene_wait_ms(301000), scene_probe(999, PROBE_DONE, NULL);
	scene_wait_ms(9000), answer();
	scene_play((struct timeline_options){0});
	assert_int_equal(scene_count(RECORD_CALLBACK), 1);
	assert_int_equal(callback(0)->outcome, OUTCOME_UNFINISHED);
	assert_segments(callback(0), "handler=301000");
	assert_int_equal(scene_record(RECORD_MARK, 0)->mark.name, MARK_HANDLED);
}

static void says_remote_where_the_app_is_elsewhere(void **state)
{
	scene_start();
	receive(SCENE_PROXY);
	upstream = scene_dial(8080);
	scene_note(&upstream, EVENT_ESTABLISHED), scene_write(&upstream, HEAD BODY);
	scene_wait_ms(40), scene_packet(&upstream, OK);
	scene_wait_ms(5), scene_read(&upstream, OK), scene_write(&edge, OK);
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "remote=40 reply=5");
	assert_int_equal(callback(0)->answered_by, ANSWERED_BY_APP);
}

static void does_not_blame_the_proxy_for_an_upstream_that_it_cannot_read(void **state)
{
	scene_start();
	receive(SCENE_PROXY);
	upstream = scene_dial(8080);
	scene_note(&upstream, EVENT_ESTABLISHED);
	scene_wait_ms(1), scene_write(&upstream, "uwsgi")->head.flags = EVENT_OPAQUE;
	scene_wait_ms(40), scene_write(&edge, OK);
	scene_play((struct timeline_options){0});
	assert_segments(callback(0), "remote=41");
	assert_int_equal(callback(0)->answered_by, ANSWERED_BY_NULL);
}

static void gives_a_probe_with_an_id_to_the_latest_attempt_that_reached_the_app(void **state)
{
	scene_start();
	receive(SCENE_PROXY), forward(), take_up(), answer();
	receive(SCENE_PROXY), forward(), take_up(), answer();
	receive(SCENE_PROXY), scene_write(&edge, TIMEOUT);
	scene_wait_ms(5), scene_probe(999, PROBE_DONE, "e1");
	scene_wait_ms(5), scene_probe(999, PROBE_DONE, "e1"), scene_probe(999, PROBE_DONE, "e2");
	scene_play((struct timeline_options){.has_done_probe = true, .has_id_probe = true});
	assert_int_equal(callback(2)->attempt, 3);
	assert_int_equal(scene_count(RECORD_MARK), 1);
	assert_string_equal(scene_record(RECORD_MARK, 0)->mark.callback_id, callback(1)->id);
	assert_int_equal(scene.unbound_probes, 1);
}

static void binds_no_probe_on_a_thread_with_two_requests(void **state)
{
	scene_start();
	receive(APP);
	struct scene_conn first = edge;

	receive(APP);
	scene_probe(APP, PROBE_ENTRY, NULL);
	scene_wait_ms(5), scene_write(&first, OK), scene_write(&edge, OK);
	scene_play((struct timeline_options){.has_entry_probe = true});
	assert_int_equal(scene.unbound_probes, 1);
	assert_int_equal(callback(0)->entry, ENTRY_READ);
	assert_true(callback(1)->handler_us[HANDLER_CPU] == NUMBER_NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_each_stage_its_own_time),
		cmocka_unit_test(takes_a_long_silence_out_of_the_total),
		cmocka_unit_test(charges_a_late_100_continue_to_the_proxy),
		cmocka_unit_test(charges_a_failed_connect_to_failover),
		cmocka_unit_test(leaves_a_health_check_out_of_a_held_request),
		cmocka_unit_test(marks_what_the_app_does_after_the_proxy_gave_up),
		cmocka_unit_test(tells_a_half_close_from_a_hang_up),
		cmocka_unit_test(ends_a_request_after_five_minutes),
		cmocka_unit_test(says_remote_where_the_app_is_elsewhere),
		cmocka_unit_test(does_not_blame_the_proxy_for_an_upstream_that_it_cannot_read),
		cmocka_unit_test(
			gives_a_probe_with_an_id_to_the_latest_attempt_that_reached_the_app),
		cmocka_unit_test(binds_no_probe_on_a_thread_with_two_requests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
