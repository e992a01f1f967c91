/* However a callback ends, its memory is freed then, without waiting for a limit or a timer. */
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/scene.h"

#define APP 200
#define ROUNDS 20
#define REQUEST "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=1"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define TIMED_OUT "HTTP/1.1 504 Late\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn edge, upstream, inner;

static void receive(uint32_t pid)
{
	edge = scene_arrive(1);
	scene_accept(&edge, pid), scene_packet(&edge, REQUEST), scene_read(&edge, REQUEST);
}

static void forward(void)
{
	upstream = scene_dial(8080);
	inner = scene_connect(&upstream);
	scene_write(&upstream, REQUEST);
}

static void serve(void)
{
	scene_accept(&inner, APP), scene_read(&inner, REQUEST);
	scene_write(&inner, OK), scene_note(&inner, EVENT_GONE);
}

static void answer(const char *text)
{
	scene_write(&edge, text), scene_note(&edge, EVENT_GONE);
}

static void direct(void)
{
	receive(APP), answer(OK);
}

static void proxied(void)
{
	receive(SCENE_PROXY), forward(), serve();
	scene_read(&upstream, OK), scene_note(&upstream, EVENT_GONE), answer(OK);
}

static void failed_over(void)
{
	receive(SCENE_PROXY);
	upstream = scene_dial(8081);
	scene_note(&upstream, EVENT_PEER_RESET), scene_note(&upstream, EVENT_GONE);
	forward(), serve();
	scene_read(&upstream, OK), scene_note(&upstream, EVENT_GONE), answer(OK);
}

/* The try outlives its request, to hand the receipt on when the app gets to it. */
static void served_after_its_record(void)
{
	receive(SCENE_PROXY), forward();
	scene_note(&upstream, EVENT_GONE), answer(TIMED_OUT);
	serve();
}

static void left_by_its_sender(void)
{
	receive(APP), scene_note(&edge, EVENT_PEER_RESET);
	scene_wait_ms(1000), answer(OK);
}

static void assert_nothing_stays(void (*story)(void))
{
	size_t first_heap_bytes = 0;

	scene_start();
	scene_open((struct timeline_options){0});
	for (int round = 0; round < ROUNDS; round++) {
		story(), scene_feed();
		if (!round)
			first_heap_bytes = __sanitizer_get_current_allocated_bytes();
	}
	assert_int_equal(__sanitizer_get_current_allocated_bytes(), first_heap_bytes);
	assert_int_equal(scene_count(RECORD_CALLBACK), ROUNDS);
	scene_close();
}

static void frees_a_callback_that_is_answered(void **state)
{
	assert_nothing_stays(direct);
	assert_nothing_stays(proxied);
	assert_nothing_stays(failed_over);
}

static void frees_a_callback_that_is_given_up(void **state)
{
	assert_nothing_stays(served_after_its_record);
	assert_true(scene_count(RECORD_MARK) >= ROUNDS);
	assert_nothing_stays(left_by_its_sender);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frees_a_callback_that_is_answered),
		cmocka_unit_test(frees_a_callback_that_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
