/* What gives way when memory is short, and which losses are counted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/unit/shop.h"
#include "timeline/model/limits.h"

#define ROOM_BYTES ((size_t)100 * 1024)
#define CROWD 400 /* more streams than fit in that */

static struct line lines[CROWD];
static size_t bytes_max;
static struct {
	int64_t lost, unfinished, others, callbacks, joined;
	struct callback last; /* with an id */
} seen;

static void take(void *context, const struct record *record)
{
	if (record->type == RECORD_LOSS) {
		seen.lost += record->loss.events;
	} else if (record->type == RECORD_CALLBACK && record->callback.event_id[0]) {
		seen.last = record->callback;
		seen.callbacks++;
		seen.joined += seen.last.link == LINK_EXACT && seen.last.status == 200;
	} else {
		assert_int_equal(record->type, RECORD_CALLBACK);
		seen.others++;
		seen.unfinished += record->callback.outcome == OUTCOME_UNFINISHED;
	}
}

static void start(struct timeline_options options)
{
	memset(&seen, 0, sizeof(seen));
	options.edge_is_proxy = true;
	options.emit = take;
	scene_start();
	scene_open(options);
	options.bytes_max = bytes_max =
		scene_usage().bytes + ROOM_BYTES * 100 / TIMELINE_FILL_PERCENT;
	scene_close();
	scene_open(options);
}

static void crowd_in(void)
{
	for (int i = 0; i < CROWD; i++) {
		lines[i] = shop_stream(SHOP_APP, i);
		scene_wait_ms(1);
		assert_true(scene_usage().bytes < bytes_max);
	}
}

static void assert_no_loss(void)
{
	assert_int_equal(scene_horizon().blind_mono_ns, 0);
	scene_close();
	assert_int_equal(seen.lost, 0);
}

static void streams_give_way_to_a_callback_that_is_older(void **state)
{
	start((struct timeline_options){0});

	struct line hanging = shop_open(SHOP_APP, shop_notice(1));
	struct line queued = shop_open(0, shop_notice(2));

	crowd_in();
	assert_in_range(seen.unfinished, CROWD / 4, CROWD - 1);
	for (int i = 0; i < CROWD; i++)
		shop_answer(&lines[i], SHOP_CHUNK), scene_feed();
	assert_int_equal(scene_look(SCOPE_CALLBACKS)->count, 2);
	scene_accept(&queued.way.inner, SHOP_APP), scene_read(&queued.way.inner, shop_notice(2));
	shop_answer(&hanging, SHOP_OK), shop_answer(&queued, SHOP_OK);
	assert_no_loss();
	assert_int_equal(seen.joined, 2);
	assert_int_equal(seen.unfinished, CROWD);
}

static void streams_that_hold_threads_give_way_too(void **state)
{
	start((struct timeline_options){0});

	struct line hanging = shop_open(SHOP_APP, shop_notice(1));

	for (int i = 0; i < 40; i++)
		shop_stream(SHOP_APP + 1 + i, i);
	assert_in_range(seen.unfinished, 20, 39);
	shop_answer(&hanging, SHOP_OK);
	assert_no_loss();
	assert_int_equal(seen.joined, 1);
}

static void streams_give_way_to_a_callback_on_their_own_connection(void **state)
{
	start((struct timeline_options){0});

	struct scene_conn conn = shop_http2(SHOP_APP);

	for (int stream = 3; stream < 256; stream += 2) {
		shop_frame(&conn, true, SHOP_HEADERS, SHOP_END_HEADERS | (stream > 3), stream,
			   stream > 3 ? "\x82\x87\x84" : "\x83\x87\xc0");
		if (stream == 3)
			shop_frame(&conn, true, SHOP_DATA, SHOP_END_STREAM, 3, "id=7");
	}
	scene_feed();
	assert_true(seen.unfinished > 0);
	shop_frame(&conn, false, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, 3, "\x88");
	assert_no_loss();
	assert_int_equal(seen.last.status, 200);
}

static void a_callback_on_connections_that_gave_way_is_recorded_and_joined(void **state)
{
	start((struct timeline_options){0});

	struct line kept = shop_open(SHOP_APP, shop_notice(1));

	shop_answer(&kept, SHOP_OK);
	crowd_in();

	size_t stubs = scene_usage().stubs;

	scene_packet(&kept.edge, shop_notice(2)), scene_wait_ms(3);
	scene_read(&kept.edge, shop_notice(2)), scene_write(&kept.way.upstream, shop_notice(2));
	scene_read(&kept.way.inner, shop_notice(2)), scene_wait_ms(5);
	assert_true(stubs > 3);
	shop_answer(&kept, SHOP_OK);
	assert_no_loss();
	assert_int_equal(seen.joined, 2);
	assert_string_equal(seen.last.peer, "10.0.0.9:40001");
	assert_string_equal(seen.last.hops[1].address, "127.0.0.1:8080");
	assert_int_equal(seen.last.hops[1].pid, SHOP_APP);
	assert_int_equal(seen.last.hops[1].reused, TRUTH_TRUE);
	assert_in_range(seen.last.segment_us[SEGMENT_EDGE_WAIT], 2999, 3001);
	assert_in_range(seen.last.segment_us[SEGMENT_HANDLER], 4999, 5001);
}

static void a_callback_may_follow_a_stream_that_gave_way(void **state)
{
	start((struct timeline_options){0});
	crowd_in();
	shop_answer(&lines[0], SHOP_LAST_CHUNK);
	shop_ask(&lines[0], shop_notice(1)), shop_answer(&lines[0], SHOP_OK);
	assert_no_loss();
	assert_int_equal(seen.joined, 1);
}

static void a_websocket_that_gave_way_hides_no_request(void **state)
{
	start((struct timeline_options){0});

	struct line line = shop_open(SHOP_APP, "GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n");

	shop_answer(&line, "HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n");
	crowd_in();
	shop_ask(&line, "the middle of a frame, which is long enough to be a request");
	assert_no_loss();
}

static void a_senders_header_table_outlasts_those_of_browsers(void **state)
{
	start((struct timeline_options){0});

	struct scene_conn conn = shop_http2(SHOP_APP);

	for (int stream = 3; stream <= 5; stream += 2) {
		shop_frame(&conn, true, SHOP_HEADERS, SHOP_END_HEADERS, stream, "\x83\x87\xc0");
		shop_frame(&conn, true, SHOP_DATA, SHOP_END_STREAM, stream, "id=7");
		shop_frame(&conn, false, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, stream,
			   "\x88");
		for (int i = 0; i < 2 * CROWD && stream == 3; i++)
			shop_http2(SHOP_APP);
	}
	assert_true(scene_usage().stubs > 0);
	assert_no_loss();
	assert_int_equal(seen.callbacks, 2);
	assert_string_equal(seen.last.path, "/pay");
}

static void a_browser_that_lost_its_header_table_hides_no_request(void **state)
{
	start((struct timeline_options){0});

	struct scene_conn conn = shop_http2(SCENE_PROXY);

	for (size_t i = 0; i < ROOM_BYTES / 440; i++)
		shop_http2(SCENE_PROXY);
	shop_frame(&conn, true, SHOP_PING, 0, 0, "12345678");
	shop_frame(&conn, true, SHOP_HEADERS, SHOP_END_HEADERS, 3, "\x83\x87\xc0");
	shop_frame(&conn, true, SHOP_DATA, SHOP_END_STREAM, 3, "id=7");

	/* The table has gone, and the proxy's copy of the head stands in for it. */
	struct way way = forward(SHOP_APP, "POST /lent HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=7");

	scene_write(&way.inner, SHOP_OK), scene_read(&way.upstream, SHOP_OK);
	shop_frame(&conn, false, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, 3, "\x88");
	assert_no_loss();
	assert_int_equal(seen.joined, 1);
	assert_string_equal(seen.last.path, "/lent");
}

static void callbacks_are_packed_before_any_is_lost(void **state)
{
	const int count = ROOM_BYTES / 2048;

	start((struct timeline_options){.has_id_probe = true, .has_visible_probe = true});

	uint64_t first_us = scene.now_us;

	for (int i = 0; i < count; i++)
		lines[i] = shop_open(i % 2 ? SHOP_APP : 0, shop_notice(i)), scene_feed();
	assert_true(scene_usage().unpacked_conns < (size_t)count);
	scene_wait_ms(3000);
	for (int look = 0; look < 2; look++) {
		const struct open_callbacks *open = scene_look(SCOPE_CALLBACKS);

		assert_int_equal(open->count_in[SEGMENT_HANDLER], count / 2);
		assert_int_equal(open->count_in[SEGMENT_APP_BACKLOG], count / 2);
		assert_int_equal(open->newly_overdue, look ? 0 : count);
		assert_string_equal(open->list[1].record.callback.event_id, "000001");
	}
	assert_int_equal(scene_horizon().to_mono_ns / 1000, first_us);
	scene_probe(SHOP_APP + 1, PROBE_VISIBLE, "000003");
	shop_answer(&lines[3], SHOP_OK), scene_feed();
	assert_int_equal(seen.joined, 1);
	assert_int_not_equal(seen.last.visible_at, NUMBER_NULL);
	assert_no_loss();
	assert_int_equal(seen.callbacks, count);
}

static void the_oldest_callbacks_are_lost_and_counted(void **state)
{
	start((struct timeline_options){0});
	for (int i = 0; i < CROWD; i++)
		lines[i] = shop_open(SHOP_APP, shop_notice(i)), scene_wait_ms(5), scene_feed();
	shop_answer(&lines[0], SHOP_OK), scene_feed();
	assert_int_equal(seen.joined, 0);
	shop_answer(&lines[CROWD - 1], SHOP_OK), scene_feed();
	assert_int_equal(seen.joined, 1);
	assert_true(scene_horizon().blind_mono_ns);
	scene_close();
	assert_true(seen.lost > 0);
	assert_int_equal(seen.lost + seen.callbacks, CROWD);
}

static void a_request_that_lies_unread_is_counted(void **state)
{
	start((struct timeline_options){0});
	for (int i = 0; i < CROWD; i++) {
		struct scene_conn conn = scene_arrive(0);

		scene_packet(&conn, shop_notice(i)), scene_feed();
	}
	scene_wait_ms(300), scene_close();
	assert_true(seen.lost > 0);
	assert_int_equal(seen.lost + seen.unfinished, CROWD);
}

static void streams_that_are_judged_are_counted(void **state)
{
	static const char *const paths[] = {"/events", "/pay"};
	const struct timeline_options judged[] = {{.all_requests = true},
						  {.paths = paths, .path_count = 1}};

	for (size_t i = 0; i < 2; i++) {
		start(judged[i]), crowd_in(), scene_close();
		assert_true(seen.lost > 0);
		assert_int_equal(seen.lost + seen.others, CROWD);
	}
	start((struct timeline_options){.paths = paths + 1, .path_count = 1});
	crowd_in();
	assert_no_loss();
}

static void every_byte_is_given_back(void **state)
{
	start((struct timeline_options){0});

	size_t bytes[2];

	/* The first round leaves a worker behind. */
	for (int round = 0; round < 2; round++) {
		crowd_in();
		for (int i = 0; i < CROWD; i++) {
			scene_note(&lines[i].edge, EVENT_GONE);
			scene_note(&lines[i].way.upstream, EVENT_GONE);
			scene_note(&lines[i].way.inner, EVENT_GONE), scene_feed();
		}
		scene_wait_ms(11000), scene_horizon();
		bytes[round] = scene_usage().bytes;
	}
	assert_int_equal(bytes[1], bytes[0]);
	assert_int_equal(scene_usage().stubs + scene_usage().unpacked_conns, 0);
	assert_no_loss();
}

enum mishap {
	GAP_AT_EDGE,
	GARBLED_AT_APP,
	RING_FULL,
	RING_FULL_WHILE_PACKED
};

static int64_t lost_in(enum mishap mishap, const char *first, const char *request,
		       bool all_requests)
{
	start((struct timeline_options){.all_requests = all_requests});

	struct line line = shop_open(SHOP_APP, first);

	shop_answer(&line, SHOP_OK);
	line = shop_open(mishap == GARBLED_AT_APP ? SHOP_APP : 0, request);

	if (mishap == GARBLED_AT_APP) {
		scene_write(&line.way.inner, "no answer\r\n\r\n");
	} else if (mishap == GAP_AT_EDGE) {
		scene_write(&line.edge, SHOP_OK)->offset++;
	} else {
		if (mishap == RING_FULL_WHILE_PACKED)
			scene_wait_ms(1100), scene_horizon();
		((struct event_head *)add(EVENT_GONE, sizeof(struct event_head)))->lost = 1;
	}
	scene_feed(), scene_close();
	return seen.lost;
}

static void only_what_may_be_a_callback_counts_as_lost(void **state)
{
	static const char *const others[] = {
		"GET /page HTTP/1.1\r\n\r\n",
		"POST /form HTTP/1.1\r\nContent-Length: 3\r\n\r\na=1",
		"POST /upload HTTP/1.1\r\nSec-Fetch-Site: none\r\nContent-Length: 9\r\n\r\n",
	};
	static const char *const doubtful[] = {
		"POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=1",
		"POST /pay HTTP/1.1\r\nSec-Fetch-Site: none\r\nContent-Length: 4\r\n\r\nid=1",
		"POST /pay HTTP/1.1\r\nContent-Length: 9\r\n\r\n",
		"GET /pay HTTP/1.1\r\nX-Razorpay-Event-Id: 1\r\nX-Razorpay-Signature: 1\r\n\r\n",
		"GET /page HTTP/1.1\r\nHo",
	};

	for (enum mishap mishap = GAP_AT_EDGE; mishap <= RING_FULL_WHILE_PACKED; mishap++) {
		for (size_t i = 0; i < 3; i++) {
			assert_int_equal(lost_in(mishap, doubtful[0], others[i], false), 0);
			assert_int_equal(lost_in(mishap, doubtful[0], others[i], true), 1);
		}
		for (size_t i = 0; i < 5; i++)
			assert_int_equal(lost_in(mishap, doubtful[0], doubtful[i], false), 1);
		/* With no callback recognised, a POST may be one from an unknown sender. */
		assert_int_equal(lost_in(mishap, others[0], others[0], false), 0);
		assert_int_equal(lost_in(mishap, others[0], others[1], false), 1);
	}
}

static void browsers_uploads_leave_room_for_a_callbacks_body(void **state)
{
	static char piece[301];

	memset(&seen, 0, sizeof(seen));
	memset(piece, 'x', sizeof(piece) - 1);
	scene_start();
	scene_open((struct timeline_options){.emit = take});

	struct scene_conn slow =
		receive(SHOP_APP, "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nid");

	for (size_t i = 0; i < PROVIDER_BUFFERED_MAX / PROVIDER_BODY_MAX + 8; i++) {
		struct scene_conn upload =
			receive(SHOP_APP, "POST /up HTTP/1.1\r\nSec-Fetch-Site: none\r\n"
					  "Content-Length: 999999\r\n\r\n");

		for (size_t sent = 0; sent < PROVIDER_BODY_MAX * 5 / 8; sent += sizeof(piece) - 1)
			scene_read(&upload, piece);
		scene_feed();
	}
	scene_read(&slow, "=1"), scene_write(&slow, SHOP_OK);
	assert_no_loss();
	assert_string_equal(seen.last.event_id, "1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_give_way_to_a_callback_that_is_older),
		cmocka_unit_test(streams_that_hold_threads_give_way_too),
		cmocka_unit_test(streams_give_way_to_a_callback_on_their_own_connection),
		cmocka_unit_test(a_callback_on_connections_that_gave_way_is_recorded_and_joined),
		cmocka_unit_test(a_callback_may_follow_a_stream_that_gave_way),
		cmocka_unit_test(a_websocket_that_gave_way_hides_no_request),
		cmocka_unit_test(a_senders_header_table_outlasts_those_of_browsers),
		cmocka_unit_test(a_browser_that_lost_its_header_table_hides_no_request),
		cmocka_unit_test(callbacks_are_packed_before_any_is_lost),
		cmocka_unit_test(the_oldest_callbacks_are_lost_and_counted),
		cmocka_unit_test(a_request_that_lies_unread_is_counted),
		cmocka_unit_test(streams_that_are_judged_are_counted),
		cmocka_unit_test(every_byte_is_given_back),
		cmocka_unit_test(only_what_may_be_a_callback_counts_as_lost),
		cmocka_unit_test(browsers_uploads_leave_room_for_a_callbacks_body),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
