/* The `downstream_` fields, from events with known times. test_call_mixes.c has the statistics. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/scene.h"
#include "timeline/calls/log.h"

#define APP 200
#define HELPER 201 /* another thread of the app */
#define REQUEST "POST /pay HTTP/1.1\r\nContent-Length: 0\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define FAILED "HTTP/1.1 500 Error\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn edge;
static struct thread_times slept; /* by the handler's thread, since its read */

static void *add(enum event_type type, size_t size)
{
	scene_note(&(struct scene_conn){0}, type);
	scene.events[scene.event_count - 1].size = size;
	return scene.events[scene.event_count - 1].bytes;
}

static struct event_address local(uint16_t port)
{
	return (struct event_address){{[10] = 255, 255, 127, 0, 0, 1}, port, false};
}

/* Each port has one socket. */
static struct long_call_event *step(uint32_t thread, uint16_t port, enum call_news news,
				    enum call_sleep sleep)
{
	struct long_call_event *event = add(EVENT_CALL, sizeof(*event));

	event->call.tgid = APP;
	event->call.thread = thread;
	event->call.socket = port;
	event->call.peer = local(port);
	event->call.news = news;
	event->call.sleep = sleep;
	return event;
}

static struct call_event *helper(uint16_t port, enum call_news news)
{
	return &step(HELPER, port, news, CALL_SLEEP_UNKNOWN)->call;
}

static struct call_event *helper_call(uint16_t port, uint64_t ms)
{
	helper(port, CALL_ASKS);
	scene_wait_ms(ms);
	return helper(port, CALL_HEARS);
}

static void sleep_elsewhere(uint64_t ms)
{
	scene_wait_ms(ms);
	slept.blocked_us += 1000 * ms;
}

/* As the scheduler's side tells of it. */
static void sleep_on(uint16_t port, uint64_t ms, bool is_in_loop)
{
	scene_wait_ms(ms);
	slept.downstream_us += 1000 * ms;
	struct wait_event *event = add(EVENT_WAIT, sizeof(*event));

	event->thread = event->tgid = APP;
	event->wait = WAIT_WAS_LONGEST;
	event->is_in_loop = is_in_loop;
	event->server = local(port);
}

static void own_call(uint16_t port, uint64_t ms)
{
	step(APP, port, CALL_ASKS, CALL_SLEEP_NONE);
	sleep_on(port, ms, false);
	step(APP, port, CALL_HEARS, CALL_SLEEP_ON_SOCKET);
}

static void begin(void)
{
	edge = scene_arrive(0);
	scene_accept(&edge, APP);
	scene_packet(&edge, REQUEST);
	scene_read(&edge, REQUEST);
	slept = (struct thread_times){0};
}

static int start(void **state)
{
	scene_start();
	return 0;
}

static const struct callback *play(void)
{
	scene_play((struct timeline_options){0});
	return &scene_record(RECORD_CALLBACK, scene_count(RECORD_CALLBACK) - 1)->callback;
}

static const struct callback *answer(const char *text)
{
	scene_write(&edge, text)->times = slept;
	return play();
}

/* The handler's thread slept on a lock throughout, while others worked. */
static const struct callback *answer_after(uint64_t ms, const char *text)
{
	slept.blocked_us = 1000 * ms;
	return answer(text);
}

static void expect(const struct callback *callback, const char *peer, int64_t ms,
		   enum evidence evidence, enum call_result result)
{
	assert_string_equal(callback->downstream_peer, peer);
	assert_in_range(callback->downstream_us, 1000 * ms - 2, 1000 * ms + 2);
	assert_int_equal(callback->downstream_evidence, evidence);
	assert_int_equal(callback->downstream_result, result);
	assert_true(callback->downstream_calls >= 1);
	assert_true(callback->handler_us[HANDLER_DOWNSTREAM] == NUMBER_NULL ||
		    callback->handler_us[HANDLER_DOWNSTREAM] >= callback->downstream_us);
}

static void expect_none(const struct callback *callback)
{
	assert_string_equal(callback->downstream_peer, "");
	assert_true(callback->downstream_us == NUMBER_NULL);
	assert_int_equal(callback->downstream_evidence, EVIDENCE_NULL);
	assert_true(callback->handler_us[HANDLER_DOWNSTREAM] <= 0);
}

static void sums_a_thread_s_own_calls_by_peer(void **state)
{
	begin();
	own_call(6379, 200);
	for (int i = 0; i < 100; i++)
		own_call(5432, 3);
	const struct callback *callback = answer(OK);

	expect(callback, "127.0.0.1:5432", 300, EVIDENCE_CERTAIN, CALL_RESULT_ANSWERED);
	assert_int_equal(callback->downstream_calls, 100);
	assert_int_equal(callback->downstream_service, SERVICE_POSTGRESQL);
	assert_int_equal(callback->handler_us[HANDLER_DOWNSTREAM], 500000);
}

static void counts_a_read_that_timed_out_on_a_socket_that_stays_open(void **state)
{
	begin();
	step(APP, 6379, CALL_ASKS, CALL_SLEEP_NONE);
	sleep_on(6379, 600, false);
	expect(answer(OK), "127.0.0.1:6379", 600, EVIDENCE_CERTAIN, CALL_RESULT_UNANSWERED);
}

static void moves_another_thread_s_call_into_the_split(void **state)
{
	begin();
	helper_call(9000, 600);
	const struct callback *callback = answer_after(600, OK);

	expect(callback, "127.0.0.1:9000", 600, EVIDENCE_INFERRED, CALL_RESULT_ANSWERED);
	assert_in_range(callback->handler_us[HANDLER_BLOCKED], 0, 2);
}

static void blames_no_call_while_the_handler_computes(void **state)
{
	begin();
	helper_call(9000, 600);
	expect_none(answer(OK));
}

static void leaves_out_the_time_that_an_answer_lay_unread(void **state)
{
	begin();
	helper_call(5432, 600)->late_us = 596000;
	expect_none(answer_after(600, OK));
}

static void takes_a_loop_s_subscription_out_of_the_split(void **state)
{
	begin();
	for (int i = 0; i < 6; i++) {
		sleep_on(6379, 100, true);
		step(APP, 6379, CALL_HEARS, CALL_SLEEP_IN_LOOP);
	}
	const struct callback *callback = answer(OK);

	expect_none(callback);
	assert_int_equal(callback->handler_us[HANDLER_BLOCKED], 600000);
}

static void gives_up_the_split_of_a_loop_whose_call_is_in_doubt(void **state)
{
	begin();
	sleep_elsewhere(200);
	step(APP, 5432, CALL_ASKS, CALL_SLEEP_IN_LOOP);
	sleep_on(5432, 300, true);
	step(APP, 5432, CALL_HEARS, CALL_SLEEP_IN_LOOP);
	sleep_elsewhere(200);
	const struct callback *callback = answer(OK);

	expect_none(callback);
	assert_true(callback->handler_us[HANDLER_BLOCKED] == NUMBER_NULL);
}

static void takes_a_sleep_after_a_call_for_a_doubt_and_work_for_none(void **state)
{
	begin();
	helper_call(9000, 400);
	scene_wait_ms(200);
	const struct callback *callback = answer_after(600, OK);

	expect_none(callback);
	assert_true(callback->handler_us[HANDLER_BLOCKED] == NUMBER_NULL);

	scene_start();
	begin();
	helper_call(9000, 400);
	scene_wait_ms(200);
	expect(answer_after(400, OK), "127.0.0.1:9000", 400, EVIDENCE_INFERRED,
	       CALL_RESULT_ANSWERED);
}

static void stays_certain_after_finding_an_idle_connection_closed(void **state)
{
	helper_call(443, 1);
	scene_wait_ms(5000);
	begin();
	step(APP, 443, CALL_HEARS, CALL_SLEEP_ON_SOCKET)->call.is_end = true;
	own_call(5432, 600);
	expect(answer(OK), "127.0.0.1:5432", 600, EVIDENCE_CERTAIN, CALL_RESULT_ANSWERED);
}

static void blames_no_poll_that_fits_the_handler_exactly(void **state)
{
	helper(6379, CALL_ASKS);
	scene_wait_ms(999);
	begin();
	scene_wait_ms(1);
	helper(6379, CALL_HEARS);
	helper_call(6379, 1000);
	expect_none(answer_after(1001, OK));
}

static void blames_no_write_that_needs_no_answer(void **state)
{
	begin();
	helper(8125, CALL_ASKS)->is_datagram = true;
	helper(5140, CALL_ASKS);
	scene_wait_ms(600);
	helper(8125, CALL_CLOSES)->is_datagram = true;
	helper(5140, CALL_CLOSES);
	expect_none(answer_after(600, FAILED));
}

static void blames_no_acknowledgement_for_the_next_call_s_answer(void **state)
{
	begin();
	helper_call(443, 1);
	helper(443, CALL_ASKS);
	scene_wait_ms(600);
	helper_call(443, 20);
	expect_none(answer_after(621, OK));
}

static void names_a_silent_resolver(void **state)
{
	begin();
	for (int i = 0; i < 2; i++) {
		helper(53, CALL_ASKS)->is_datagram = true;
		scene_wait_ms(5000);
	}
	helper(53, CALL_CLOSES)->is_datagram = true;
	const struct callback *callback = answer_after(10000, OK);

	expect(callback, "127.0.0.1:53", 10000, EVIDENCE_INFERRED, CALL_RESULT_UNANSWERED);
	assert_int_equal(callback->downstream_service, SERVICE_DNS);
}

static void names_a_connect_that_hangs(void **state)
{
	begin();
	helper(443, CALL_DIALS);
	scene_wait_ms(600);
	helper(443, CALL_CLOSES);
	expect(answer_after(600, OK), "127.0.0.1:443", 600, EVIDENCE_INFERRED,
	       CALL_RESULT_UNCONNECTED);
}

/* A handshake and a request, these many bytes at once, 600 ms of silence, and a close. */
static const struct callback *fall_silent_after(uint32_t bytes)
{
	begin();
	helper(443, CALL_DIALS);
	helper(443, CALL_CONNECTED);
	helper_call(443, 0)->received = 900;
	helper(443, CALL_ASKS)->received = 900;
	helper(443, CALL_HEARS)->received = 900 + bytes;
	scene_wait_ms(600);
	helper(443, CALL_ASKS);
	helper(443, CALL_CLOSES);
	return answer_after(600, OK);
}

static void takes_session_tickets_for_no_answer(void **state)
{
	expect(fall_silent_after(2 * 255), "127.0.0.1:443", 600, EVIDENCE_INFERRED,
	       CALL_RESULT_UNANSWERED);
	scene_start();
	expect_none(fall_silent_after(2 * 255 + 67));
}

static void counts_a_call_that_was_left_open_only_if_the_handler_failed(void **state)
{
	for (int has_failed = 0; has_failed < 2; has_failed++) {
		scene_start();
		begin();
		helper(5432, CALL_ASKS);
		scene_wait_ms(600);
		if (has_failed)
			expect(answer_after(600, FAILED), "127.0.0.1:5432", 600, EVIDENCE_INFERRED,
			       CALL_RESULT_UNANSWERED);
		else
			expect_none(answer_after(600, OK));
	}
}

static void ends_a_wait_where_the_sender_left(void **state)
{
	begin();
	helper(5432, CALL_ASKS);
	scene_wait_ms(400);
	scene_note(&edge, EVENT_PEER_RESET);
	scene_wait_ms(200);
	helper(5432, CALL_HEARS);
	expect(play(), "127.0.0.1:5432", 400, EVIDENCE_INFERRED, CALL_RESULT_UNANSWERED);
}

static void names_a_service_by_its_process_its_path_or_as_the_app_itself(void **state)
{
	begin();
	strcpy(step(HELPER, 3306, CALL_MEETS_PROCESS, 0)->name, "pgbouncer");
	helper_call(3306, 600);
	const struct callback *callback = answer_after(600, OK);

	assert_int_equal(callback->downstream_service, SERVICE_POSTGRESQL);
	assert_string_equal(callback->downstream_process, "pgbouncer");

	scene_start();
	begin();
	for (int news = CALL_ASKS; news <= CALL_HEARS; news++) {
		struct long_call_event *event = step(HELPER, 1, news, 0);

		event->call.peer = (struct event_address){.is_unix = true};
		strcpy(event->path, "/run/mysqld/mysqld.sock");
		scene_wait_ms(news == CALL_ASKS ? 600 : 0);
	}
	callback = answer_after(600, OK);
	assert_string_equal(callback->downstream_peer, "unix:/run/mysqld/mysqld.sock");
	assert_int_equal(callback->downstream_service, SERVICE_MYSQL);

	for (uint16_t port = 80; port <= 81; port++) {
		scene_start();
		begin();
		helper(port, CALL_MEETS_EDGE);
		own_call(port, 600);
		assert_int_equal(answer(OK)->downstream_service,
				 port == 80 ? SERVICE_SELF : SERVICE_NULL);
	}
}

static void says_nothing_where_steps_were_left_out(void **state)
{
	begin();
	helper_call(5432, 600)->head.conn = 1;
	expect_none(answer_after(600, OK));
}

static void keeps_a_bounded_number_of_open_calls(void **state)
{
	struct call_log *log = calloc(1, sizeof(*log));

	for (uint32_t i = 1; i < 4 * LOG_SOCKETS; i++) {
		struct call_event event = {.head.mono_ns = i * 10000000ULL,
					   .socket = i % 3 ? i : 1,
					   .peer = local(i),
					   .news = CALL_ASKS};

		log_take(log, &event, peers_see(&log->peers, &event, NULL));
		assert_true(log->open_count <= LOG_OPEN_MAX);
	}
	log_break(log, 0);
	assert_int_equal(log->open_count, 0);
	free(log);
}

static void takes_steps_in_any_order(void **state)
{
	unsigned short seed[3] = {1, 2, 3};

	scene_open((struct timeline_options){0});
	for (int round = 0; round < 200; round++) {
		begin();
		for (long left = nrand48(seed) % 200; left; left--) {
			struct call_event *event =
				&step(APP + nrand48(seed) % 2, 441 + nrand48(seed) % 3,
				      nrand48(seed) % (CALL_NEWS_COUNT + 1), nrand48(seed) % 5)
					 ->call;

			event->socket = 1 + nrand48(seed) % 4;
			event->received = nrand48(seed) % 1000;
			event->late_us = nrand48(seed) % 5000;
			event->is_end = nrand48(seed) % 9 == 0;
			event->head.mono_ns -= nrand48(seed) % 2000000;
			sleep_elsewhere(nrand48(seed) % 4 ? 0 : nrand48(seed) % 40);
		}
		scene_write(&edge, round % 2 ? OK : FAILED)->times = slept;
		scene_feed();
	}
	scene_close();
	for (size_t i = 0; i < 200; i++) {
		const struct callback *callback = &scene_record(RECORD_CALLBACK, i)->callback;

		assert_true(callback->downstream_us <= callback->segment_us[SEGMENT_HANDLER]);
		assert_int_equal(!*callback->downstream_peer, !callback->downstream_result);
	}
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sums_a_thread_s_own_calls_by_peer),
		TEST(counts_a_read_that_timed_out_on_a_socket_that_stays_open),
		TEST(moves_another_thread_s_call_into_the_split),
		TEST(blames_no_call_while_the_handler_computes),
		TEST(leaves_out_the_time_that_an_answer_lay_unread),
		TEST(takes_a_loop_s_subscription_out_of_the_split),
		TEST(gives_up_the_split_of_a_loop_whose_call_is_in_doubt),
		TEST(takes_a_sleep_after_a_call_for_a_doubt_and_work_for_none),
		TEST(stays_certain_after_finding_an_idle_connection_closed),
		TEST(blames_no_poll_that_fits_the_handler_exactly),
		TEST(blames_no_write_that_needs_no_answer),
		TEST(blames_no_acknowledgement_for_the_next_call_s_answer),
		TEST(names_a_silent_resolver),
		TEST(names_a_connect_that_hangs),
		TEST(takes_session_tickets_for_no_answer),
		TEST(counts_a_call_that_was_left_open_only_if_the_handler_failed),
		TEST(ends_a_wait_where_the_sender_left),
		TEST(names_a_service_by_its_process_its_path_or_as_the_app_itself),
		TEST(says_nothing_where_steps_were_left_out),
		TEST(keeps_a_bounded_number_of_open_calls),
		TEST(takes_steps_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
