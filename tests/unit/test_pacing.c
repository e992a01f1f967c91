/* Pings, bodies that the app asks for, and answers that end at the close, at known times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "record/names.h"
#include "tests/unit/scene.h"

#define APP 200
#define POST "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nabcd"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define UNAVAILABLE "HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n"
#define UNSIZED "HTTP/1.1 200 OK\r\n\r\nok"

#define CPING "\22\64\0\1\12"
#define CPONG "AB\0\1\11"
#define FORWARD                                                                                    \
	"\22\64\0\44\2\4\0\10HTTP/1.1\0\0\1/\0\377\377\377\377\0\0\0\0\120\0"                      \
	"\0\1\240\10\0\0014\0\377"
#define FIRST_PIECE "\22\64\0\4\0\2ab"
#define LAST_PIECE "\22\64\0\4\0\2cd"
#define GET_BODY_CHUNK "AB\0\3\6\37\372"
#define ANSWER "AB\0\10\4\0\310\0\0\0\0\0AB\0\2\5\1"

static struct scene_conn edge, upstream, inner;

/* A scene takes text, so bytes that may be zero are put into its latest event afterwards. */
static void move(struct scene_conn *conn, bool is_write, const char *bytes, size_t length)
{
	char text[128] = "";

	memset(text, '.', length);
	if (is_write)
		scene_write(conn, text);
	else
		scene_read(conn, text);
	memcpy(scene.events[scene.event_count - 1].bytes + sizeof(struct io_event), bytes, length);
}

#define writes(conn, literal) move(&(conn), true, literal, sizeof(literal) - 1)
#define reads(conn, literal) move(&(conn), false, literal, sizeof(literal) - 1)

/* Plays the scene. `expected` lists each segment of the last callback that is not null or 0. */
static const struct callback *assert_segments(const char *expected)
{
	char text[512] = "";

	scene_play((struct timeline_options){0});

	const struct callback *callback =
		&scene_record(RECORD_CALLBACK, scene_count(RECORD_CALLBACK) - 1)->callback;

	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (callback->segment_us[i] != NUMBER_NULL && callback->segment_us[i])
			snprintf(strchr(text, 0), 32, " %s=%g", segment_names[i],
				 (double)callback->segment_us[i] / 1000);
	assert_string_equal(text + 1, expected);
	return callback;
}

static void receive(void)
{
	edge = scene_arrive(0);
	scene_accept(&edge, SCENE_PROXY);
	scene_packet(&edge, POST);
	reads(edge, POST);
}

static void dial(void)
{
	upstream = scene_dial(8080);
	inner = scene_connect(&upstream);
}

static void ping(uint64_t ms)
{
	writes(upstream, CPING);
	scene_wait_ms(ms);
	reads(inner, CPING);
	writes(inner, CPONG);
	reads(upstream, CPONG);
}

static void forward(uint64_t handler_ms)
{
	writes(upstream, FORWARD FIRST_PIECE LAST_PIECE);
	reads(inner, FORWARD FIRST_PIECE LAST_PIECE);
	scene_wait_ms(handler_ms);
	writes(inner, ANSWER);
	reads(upstream, ANSWER);
	writes(edge, OK);
}

static void start_with_a_used_connection(void)
{
	scene_start();
	receive();
	dial();
	scene_accept(&inner, APP);
	forward(1);
	scene_wait_ms(1000);
}

static void a_ping_waits_in_the_apps_queues(void **state)
{
	scene_start();
	receive();
	dial();
	writes(upstream, CPING);
	scene_wait_ms(100);
	scene_accept(&inner, APP);
	scene_wait_ms(200);
	reads(inner, CPING);
	writes(inner, CPONG);
	reads(upstream, CPONG);
	scene_wait_ms(2);
	forward(5);
	assert_segments("proxy=2 app_backlog=100 app_wait=200 handler=5");

	start_with_a_used_connection();
	receive();
	scene_wait_ms(3);
	ping(300);
	forward(5);
	assert_segments("proxy=3 app_wait=300 handler=5");
}

static void a_ping_in_the_background_is_not_the_callbacks(void **state)
{
	start_with_a_used_connection();
	writes(upstream, CPING);
	scene_wait_ms(1);
	receive();
	scene_wait_ms(300);
	reads(upstream, CPONG);
	reads(inner, CPING);
	forward(5);
	assert_segments("proxy=300 handler=5");
}

static void a_ping_that_times_out_is_a_failed_try(void **state)
{
	start_with_a_used_connection();
	receive();
	writes(upstream, CPING);
	scene_wait_ms(400);
	scene_note(&upstream, EVENT_SHUTDOWN);
	dial();
	writes(upstream, CPING);
	scene_wait_ms(500);
	scene_note(&upstream, EVENT_SHUTDOWN);
	writes(edge, UNAVAILABLE);
	assert_int_equal(assert_segments("failover=400 connect=500")->hop_count, 3);
}

static void on_the_apps_port_a_callback_counts_from_a_ping_that_held_it(void **state)
{
	for (int is_held = 0; is_held <= 1; is_held++) {
		scene_start();
		edge = scene_arrive(0);
		scene_accept(&edge, APP);
		scene_wait_ms(5000);
		scene_packet(&edge, "CPing");
		scene_wait_ms(is_held ? 2000 : 1);
		reads(edge, CPING);
		writes(edge, CPONG);
		scene_wait_ms(3);
		scene_packet(&edge, "The request");
		reads(edge, FORWARD FIRST_PIECE LAST_PIECE);
		scene_wait_ms(5);
		writes(edge, ANSWER);
		assert_segments(is_held ? "sender=3 app_wait=2000 handler=5" : "handler=5");
	}
}

static void a_body_is_an_upload_only_while_the_app_has_asked_for_it(void **state)
{
	for (int asks = 0; asks <= 1; asks++) {
		scene_start();
		edge = scene_arrive(0);
		scene_accept(&edge, APP);
		reads(edge, FORWARD);
		scene_wait_ms(10);
		reads(edge, FIRST_PIECE);
		scene_wait_ms(300);
		if (asks) {
			writes(edge, GET_BODY_CHUNK);
			scene_wait_ms(20);
			reads(edge, LAST_PIECE);
		}
		scene_wait_ms(5);
		writes(edge, ANSWER);
		assert_segments(asks ? "upload=30 handler=305" : "upload=10 handler=305");
	}
}

/* nginx closes its own end before it finishes its answer, and Apache afterwards. */
static void a_handler_lasts_until_the_close_that_ends_its_answer(void **state)
{
	for (int closes_first = 0; closes_first <= 1; closes_first++) {
		scene_start();
		receive();
		dial();
		writes(upstream, POST);
		scene_accept(&inner, APP);
		reads(inner, POST);
		writes(inner, UNSIZED);
		reads(upstream, UNSIZED);
		scene_wait_ms(300);
		scene_note(&inner, EVENT_SHUTDOWN);
		scene_note(&upstream, EVENT_PEER_FIN);
		scene_wait_ms(1);
		if (closes_first)
			scene_note(&upstream, EVENT_SHUTDOWN);
		writes(edge, OK);

		const struct callback *callback = assert_segments("handler=300 reply=1");

		assert_int_equal(callback->hops[1].result, HOP_ANSWERED);
		assert_int_equal(callback->handler_us[HANDLER_CPU], NUMBER_NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ping_waits_in_the_apps_queues),
		cmocka_unit_test(a_ping_in_the_background_is_not_the_callbacks),
		cmocka_unit_test(a_ping_that_times_out_is_a_failed_try),
		cmocka_unit_test(on_the_apps_port_a_callback_counts_from_a_ping_that_held_it),
		cmocka_unit_test(a_body_is_an_upload_only_while_the_app_has_asked_for_it),
		cmocka_unit_test(a_handler_lasts_until_the_close_that_ends_its_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
