/* Queues inside an app: who held a pool's thread or an event loop, and when nothing did. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "bpf/turn_event.h"
#include "tests/unit/scene.h"

#define APP 200 /* and its thread that reads */
#define POOL_A 201
#define POOL_B 202
#define ANSWER "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static uint64_t now_ns(void)
{
	return scene.now_us * 1000 + scene.event_count / 8;
}

static void *add(enum event_type type, size_t size)
{
	struct scene_event *event = &scene.events[scene.event_count];

	*event = (struct scene_event){.head = {.mono_ns = now_ns(), .type = type}, .size = size};
	scene.event_count++;
	return event;
}

static const char *request_for(const char *path)
{
	static char text[64];

	snprintf(text, sizeof(text), "GET %s HTTP/1.1\r\n\r\n", path);
	return text;
}

static struct scene_conn arrive(const char *path)
{
	struct scene_conn conn = scene_arrive(0);

	scene_packet(&conn, request_for(path));
	return conn;
}

static void take(struct scene_conn *conn, const char *path)
{
	scene.now_us += 10;
	scene_accept(conn, APP);
	scene_read(conn, request_for(path));
	scene.now_us += 10;
}

static struct scene_conn open_request(const char *path)
{
	struct scene_conn conn = arrive(path);

	take(&conn, path);
	return conn;
}

static void answer(struct scene_conn *conn, uint64_t thread)
{
	scene.now_us += 10;
	scene_write(conn, ANSWER)->thread = thread;
}

static void serve(const char *path, uint64_t ms, uint64_t thread)
{
	struct scene_conn conn = open_request(path);

	scene_wait_ms(ms);
	answer(&conn, thread);
}

/* The loop wakes, and a block begins. */
static struct turn_event begin_block(void)
{
	scene.now_us += 10;
	return (struct turn_event){.thread = APP,
				   .tgid = APP,
				   .from_mono_ns = now_ns(),
				   .turn_mono_ns = now_ns(),
				   .woke_mono_ns = now_ns(),
				   .had_timer = true};
}

static struct turn_event *end_block(struct turn_event block, uint64_t ms)
{
	scene_wait_ms(ms);
	struct turn_event *event = add(EVENT_TURN, sizeof(*event));

	block.head = event->head;
	*event = block;
	return event;
}

static struct turn_event *run_job(uint64_t ms)
{
	return end_block(begin_block(), ms);
}

static struct turn_event *block_for(const struct scene_conn *conn, uint64_t ms)
{
	struct turn_event *event = run_job(ms);

	event->cause = (struct turn_request){conn->id, event->from_mono_ns};
	event->had_timer = false;
	return event;
}

static void play(void)
{
	scene_play((struct timeline_options){0});
}

static const struct callback *nth(const char *path, size_t index)
{
	for (size_t i = 0; i < scene.record_count; i++)
		if (scene.records[i].type == RECORD_CALLBACK &&
		    !strcmp(scene.records[i].callback.path, path) && !index--)
			return &scene.records[i].callback;
	fail_msg("too few records for %s", path);
	return NULL;
}

#define assert_held(callback, ms, by)                                                              \
	do {                                                                                       \
		assert_in_range((callback)->held_us, 1000 * ((ms)-1), 1000 * ((ms) + 1));          \
		assert_string_equal((callback)->held_by, by);                                      \
	} while (0)

#define assert_not_held(callback)                                                                  \
	do {                                                                                       \
		assert_int_equal((callback)->held_us, NUMBER_NULL);                                \
		assert_string_equal((callback)->held_by, "");                                      \
	} while (0)

static void pool_is_held_by_the_path_that_took_most(void **state)
{
	struct scene_conn export = open_request("/export"), page = open_request("/page");

	scene_wait_ms(100);
	struct scene_conn pay = open_request("/pay");

	scene_wait_ms(600);
	answer(&export, POOL_A);
	scene_wait_ms(50);
	answer(&page, POOL_A);
	answer(&pay, POOL_A);
	play();
	assert_held(nth("/pay", 0), 650, "/export");
	assert_not_held(nth("/export", 0));
}

static void slow_handler_is_held_only_until_its_thread_is_free(void **state)
{
	serve("/export", 900, POOL_A);
	serve("/pay", 800, POOL_A);
	struct scene_conn page = open_request("/page"), refund = open_request("/refund");

	scene_wait_ms(30);
	answer(&page, POOL_A);
	scene_wait_ms(800);
	answer(&refund, POOL_A);
	play();
	assert_not_held(nth("/pay", 0));
	assert_held(nth("/refund", 0), 30, "/page");
}

static void another_thread_s_work_holds_nothing(void **state)
{
	struct scene_conn export = open_request("/export"), pay = open_request("/pay");

	scene_wait_ms(800);
	answer(&export, POOL_A);
	answer(&pay, POOL_B);
	play();
	assert_not_held(nth("/pay", 0));
}

static void thread_that_answers_out_of_order_is_no_pool_s(void **state)
{
	struct scene_conn export = open_request("/export"), pay = open_request("/pay");

	scene_wait_ms(100);
	serve("/page", 0, POOL_A);
	scene_wait_ms(700);
	answer(&export, POOL_A);
	answer(&pay, POOL_A);
	play();
	assert_not_held(nth("/pay", 0));
}

static void equal_waits_that_end_in_order_are_no_queue(void **state)
{
	struct scene_conn first = open_request("/pay");

	scene_wait_ms(50);
	struct scene_conn second = open_request("/pay");

	scene_wait_ms(750);
	answer(&first, POOL_A);
	scene_wait_ms(50);
	answer(&second, POOL_A);
	play();
	assert_not_held(nth("/pay", 1));
}

static void carriers_that_read_and_answer_hold_nothing(void **state)
{
	serve("/page", 0, APP);
	struct scene_conn export = open_request("/export"), pay = open_request("/pay");

	scene_wait_ms(800);
	answer(&export, POOL_A);
	answer(&pay, POOL_A);
	play();
	assert_not_held(nth("/pay", 0));
}

static void loop_that_has_other_requests_open_holds_nothing(void **state)
{
	struct scene_conn export = open_request("/export"), pay = open_request("/pay");

	scene_wait_ms(800);
	answer(&export, APP);
	answer(&pay, APP);
	play();
	assert_not_held(nth("/pay", 0));
}

static void block_holds_those_that_await_and_those_that_arrive(void **state)
{
	struct scene_conn pay = open_request("/pay"), report = open_request("/report");
	struct scene_conn late = arrive("/late");

	block_for(&report, 800);
	answer(&pay, APP);
	take(&late, "/late");
	answer(&late, APP);
	answer(&report, APP);
	play();
	assert_held(nth("/pay", 0), 800, "/report");
	assert_string_equal(nth("/late", 0)->held_by, "/report");
	assert_int_equal(nth("/late", 0)->held_us, NUMBER_NULL);
	assert_not_held(nth("/report", 0));
}

static void request_that_is_merely_open_is_not_named(void **state)
{
	struct scene_conn pay = open_request("/pay"), late = arrive("/late");

	run_job(800)->closer = pay.id;
	answer(&pay, APP);
	take(&late, "/late");
	answer(&late, APP);
	play();
	assert_not_held(nth("/late", 0));
	assert_not_held(nth("/pay", 0));
}

static void job_that_also_runs_without_callbacks_holds_them(void **state)
{
	serve("/page", 0, APP);
	run_job(700);
	scene_wait_ms(300);
	struct scene_conn pay = open_request("/pay");

	run_job(800)->closer = pay.id;
	answer(&pay, APP);
	play();
	assert_held(nth("/pay", 0), 800, "");
}

static void one_block_is_not_the_work_of_two_callbacks(void **state)
{
	struct scene_conn first = open_request("/pay"), second = open_request("/pay");

	run_job(800);
	answer(&first, APP);
	answer(&second, APP);
	play();
	assert_not_held(nth("/pay", 0));
	assert_held(nth("/pay", 1), 800, "");
}

static void callbacks_that_each_block_are_not_held_by_their_own(void **state)
{
	for (int i = 0; i < 3; i++) {
		struct scene_conn pay = open_request("/pay");

		run_job(800);
		scene_wait_ms(20);
		answer(&pay, APP);
	}
	play();
	for (int i = 0; i < 3; i++)
		assert_not_held(nth("/pay", i));
}

/* A callback awaits while a block ends with the answer to this path. */
static void block_before_answer_to(const char *path)
{
	struct scene_conn pay = open_request("/pay"), other = open_request(path);

	run_job(800)->closer = other.id;
	answer(&other, APP);
	answer(&pay, APP);
	scene_wait_ms(100);
}

static void path_whose_answer_ends_block_after_block_is_named(void **state)
{
	block_before_answer_to("/report");
	block_before_answer_to("/report");
	play();
	assert_string_equal(nth("/pay", 0)->held_by, "");
	assert_held(nth("/pay", 1), 800, "/report");
}

static void path_that_is_usually_quick_is_not_named(void **state)
{
	for (int i = 0; i < 4; i++)
		serve("/page", 20, APP);
	block_before_answer_to("/page");
	block_before_answer_to("/page");
	play();
	assert_string_equal(nth("/pay", 1)->held_by, "");
}

static void path_that_is_near_only_some_blocks_is_not_named(void **state)
{
	block_before_answer_to("/a");
	block_before_answer_to("/b");
	block_before_answer_to("/a");
	play();
	assert_string_equal(nth("/pay", 2)->held_by, "");
}

/* Two blocks are known to be a report's, and a third has no clue. */
static void block_three_times(bool has_job)
{
	for (int i = 0; i < 3; i++) {
		struct scene_conn pay = open_request("/pay"), report = open_request("/report");

		if (i < 2)
			block_for(&report, 800);
		else
			run_job(800);
		answer(&pay, APP);
		answer(&report, APP);
		if (has_job)
			run_job(800);
	}
	play();
}

static void path_that_is_known_to_block_is_named_again(void **state)
{
	block_three_times(false);
	assert_held(nth("/pay", 2), 800, "/report");
	assert_not_held(nth("/report", 2));
}

static void path_that_is_known_to_block_is_not_named_for_a_job(void **state)
{
	block_three_times(true);
	assert_held(nth("/pay", 2), 800, "");
}

static void block_that_ended_long_before_the_answer_holds_nothing(void **state)
{
	struct scene_conn pay = open_request("/pay"), report = open_request("/report");

	block_for(&report, 800);
	answer(&report, APP);
	scene_wait_ms(600);
	answer(&pay, APP);
	play();
	assert_not_held(nth("/pay", 0));
}

static void short_turns_do_not_explain_a_long_wait(void **state)
{
	struct scene_conn pay = open_request("/pay");

	for (int i = 0; i < 40; i++) {
		struct scene_conn page = open_request("/page");

		block_for(&page, 20);
		answer(&page, APP);
	}
	answer(&pay, APP);
	play();
	assert_not_held(nth("/pay", 0));
}

static void one_turn_of_many_short_requests_is_a_queue(void **state)
{
	struct scene_conn pay = open_request("/pay");
	struct turn_event turn = begin_block();

	for (int i = 0; i < 100; i++)
		serve(i % 4 ? "/search" : "/page", 4, APP);
	end_block(turn, 0)->is_crowd = true;
	answer(&pay, APP);
	play();
	assert_in_range(nth("/pay", 0)->held_us, 400000, 405000);
	assert_string_equal(nth("/pay", 0)->held_by, "/search");
}

static void tell(enum worker_news news)
{
	struct worker_event *event = add(EVENT_WORKER, sizeof(*event));

	event->thread = event->tgid = APP;
	event->news = news;
}

static void stopped_loop_is_held_by_no_request(void **state)
{
	struct scene_conn pay = open_request("/pay"), page = open_request("/page");
	struct turn_event block = begin_block();

	block.cause = (struct turn_request){page.id, now_ns()};
	block.had_timer = false;
	tell(WORKER_STOPS);
	scene_wait_ms(800);
	tell(WORKER_WAKES);
	end_block(block, 1);
	answer(&page, APP);
	answer(&pay, APP);
	play();
	assert_not_held(nth("/pay", 0));
}

static void request_that_had_the_loop_alone_is_split(void **state)
{
	struct scene_conn pay = open_request("/pay"), report = open_request("/report");

	block_for(&report, 800);
	answer(&report, APP);
	answer(&pay, APP);
	play();
	assert_in_range(nth("/report", 0)->handler_us[HANDLER_CPU], 800000, 801000);
	assert_int_equal(nth("/pay", 0)->handler_us[HANDLER_CPU], NUMBER_NULL);
}

static int start(void **state)
{
	scene_start();
	return 0;
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(pool_is_held_by_the_path_that_took_most),
		TEST(slow_handler_is_held_only_until_its_thread_is_free),
		TEST(another_thread_s_work_holds_nothing),
		TEST(thread_that_answers_out_of_order_is_no_pool_s),
		TEST(equal_waits_that_end_in_order_are_no_queue),
		TEST(carriers_that_read_and_answer_hold_nothing),
		TEST(loop_that_has_other_requests_open_holds_nothing),
		TEST(block_holds_those_that_await_and_those_that_arrive),
		TEST(request_that_is_merely_open_is_not_named),
		TEST(job_that_also_runs_without_callbacks_holds_them),
		TEST(one_block_is_not_the_work_of_two_callbacks),
		TEST(callbacks_that_each_block_are_not_held_by_their_own),
		TEST(path_whose_answer_ends_block_after_block_is_named),
		TEST(path_that_is_usually_quick_is_not_named),
		TEST(path_that_is_near_only_some_blocks_is_not_named),
		TEST(path_that_is_known_to_block_is_named_again),
		TEST(path_that_is_known_to_block_is_not_named_for_a_job),
		TEST(block_that_ended_long_before_the_answer_holds_nothing),
		TEST(short_turns_do_not_explain_a_long_wait),
		TEST(one_turn_of_many_short_requests_is_a_queue),
		TEST(stopped_loop_is_held_by_no_request),
		TEST(request_that_had_the_loop_alone_is_split),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
