/* `handler_ms` is null where the thread that read a request was not the one that worked on it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/unit/scene.h"

#define APP 200
#define OTHER_THREAD 201
#define REQUEST "POST /pay HTTP/1.1\r\nContent-Length: 0\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn receive(uint32_t thread)
{
	struct scene_conn edge = scene_arrive(0);

	scene_accept(&edge, APP);
	scene_packet(&edge, REQUEST);
	edge.pid = thread;
	scene_read(&edge, REQUEST);
	return edge;
}

static void wake_loop(void)
{
	scene_note(&(struct scene_conn){0}, EVENT_WAIT);
	struct scene_event *added = &scene.events[scene.event_count - 1];
	struct wait_event *event = (struct wait_event *)added->bytes;

	added->size = sizeof(*event);
	event->thread = event->tgid = APP;
	event->wait = WAIT_WAS_FOR_THREAD;
}

static bool is_split(size_t index)
{
	return scene_record(RECORD_CALLBACK, index)->callback.handler_us[HANDLER_CPU] !=
	       NUMBER_NULL;
}

/* In a handler of 100 ms. */
static bool is_split_when_woken(uint64_t woken_at_ms, uint32_t blocked_ms)
{
	scene_start();
	struct scene_conn edge = receive(APP);

	scene_wait_ms(woken_at_ms), wake_loop();
	scene_wait_ms(100 - woken_at_ms);
	scene_write(&edge, OK)->times.blocked_us = 1000 * blocked_ms;
	scene_play((struct timeline_options){0});
	return is_split(0);
}

static void does_not_split_a_loops_wait_for_its_pool(void **state)
{
	assert_false(is_split_when_woken(99, 98));
}

static void splits_a_loop_that_then_waited_for_a_timer(void **state)
{
	assert_true(is_split_when_woken(20, 98));
}

static void splits_a_loop_that_mostly_computed(void **state)
{
	assert_true(is_split_when_woken(99, 20));
}

/* APP has read a request, and holds it while `thread` answers one that OTHER_THREAD has read. */
static bool is_split_beside_an_answer_by(uint32_t thread)
{
	scene_start();
	struct scene_conn own = receive(APP), other = receive(OTHER_THREAD);

	scene_wait_ms(50), scene_write(&other, OK)->thread = thread;
	scene_wait_ms(50), scene_write(&own, OK);
	scene_play((struct timeline_options){0});
	return is_split(1);
}

static void does_not_split_a_thread_that_answered_another_request(void **state)
{
	assert_false(is_split_beside_an_answer_by(APP));
	assert_true(is_split_beside_an_answer_by(OTHER_THREAD));
	assert_true(is_split_beside_an_answer_by(OTHER_THREAD + 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(does_not_split_a_loops_wait_for_its_pool),
		cmocka_unit_test(splits_a_loop_that_then_waited_for_a_timer),
		cmocka_unit_test(splits_a_loop_that_mostly_computed),
		cmocka_unit_test(does_not_split_a_thread_that_answered_another_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
