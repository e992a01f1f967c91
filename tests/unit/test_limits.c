/* Past each of the timeline's limits, the drop is counted and a later callback is still traced. */
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/scene.h"
#include "timeline/model/limits.h"

#define APP 200
#define APP_WORKERS 64
#define FLOOD ((size_t)STUBS_MAX)
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn send_text(const char *text)
{
	struct scene_conn conn = scene_arrive(0);

	scene_accept(&conn, APP + conn.id % APP_WORKERS);
	if (*text)
		scene_read(&conn, text);
	return conn;
}

/* Sends `text` on as many connections as the kernel side follows. Returns the count of lost
 * requests. */
static int64_t flood(const char *text)
{
	static const char *const paths[] = {"/later"};
	int64_t lost = 0;

	scene_start();
	scene_open((struct timeline_options){.paths = paths, .path_count = 1});

	size_t heap_bytes = __sanitizer_get_current_allocated_bytes();
	size_t own_bytes = scene_usage().bytes;

	for (size_t i = 0; i < FLOOD; i++)
		send_text(text), scene_feed();

	struct timeline_usage usage = scene_usage();

	/* The limit was met, and the timeline's own count leaves nothing out. */
	assert_true(usage.stubs > 0 && usage.bytes < TIMELINE_BYTES_MAX);
	assert_in_range(__sanitizer_get_current_allocated_bytes() - heap_bytes, 1,
			usage.bytes - own_bytes);

	struct scene_conn later = send_text("GET /later HTTP/1.1\r\n\r\n");

	scene_write(&later, OK), scene_feed(), scene_close();
	assert_int_equal(scene_count(RECORD_CALLBACK), 1);
	assert_int_equal(scene_record(RECORD_CALLBACK, 0)->callback.status, 200);
	for (size_t i = 0; i < scene_count(RECORD_LOSS); i++)
		lost += scene_record(RECORD_LOSS, i)->loss.events;
	return lost;
}

static void forgets_idle_connections(void **state)
{
	assert_int_equal(flood(""), 0);
}

static void counts_the_open_requests_that_it_drops(void **state)
{
	const char *head = "POST /slow HTTP/1.1\r\nContent-Length: 9\r\n\r\n";
	int64_t lost = flood(head);

	assert_in_range(FLOOD - lost, 4000, 8000);
	/* A parser in the middle of a head holds a buffer, so their memory runs out sooner. */
	assert_true(flood("POST /slow HTTP/1.1\r\nX: ") > lost);
}

/* The app's read of the last of these requests comes by its length alone. */
static int64_t lost_after(int requests)
{
	const char *head = "GET / HTTP/1.1\r\n\r\n";

	scene_start();
	struct scene_conn edge = scene_arrive(0);

	scene_accept(&edge, SCENE_PROXY);
	struct scene_conn upstream = scene_dial(8080), inner = scene_connect(&upstream);

	scene_accept(&inner, APP);
	while (requests--) {
		scene_read(&edge, head), scene_write(&upstream, head), scene_read(&inner, head);
		if (!requests)
			scene.events[scene.event_count - 1].head.flags &= ~EVENT_CAPTURED;
		scene_write(&inner, OK), scene_read(&upstream, OK), scene_write(&edge, OK);
	}
	scene_play((struct timeline_options){0});
	return scene_record(RECORD_LOSS, 0)->loss.events;
}

static void counts_a_head_that_was_not_copied_at_the_app(void **state)
{
	assert_int_equal(lost_after(1), 1);
	assert_int_equal(lost_after(2), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forgets_idle_connections),
		cmocka_unit_test(counts_the_open_requests_that_it_drops),
		cmocka_unit_test(counts_a_head_that_was_not_copied_at_the_app),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
