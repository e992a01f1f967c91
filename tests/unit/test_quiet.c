/* Quiet connections are packed, and no record, look or horizon shows it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bpf/turn_event.h"
#include "tests/unit/shop.h"
#include "timeline/model/limits.h"
#include "timeline/model/squeeze.h"

#define STREAMS 100

static struct line lines[STREAMS];

static void start(struct timeline_options options)
{
	options.edge_is_proxy = true;
	scene_start();
	scene_open(options);
}

/* The second wait is for what the first has only set free. */
static size_t unpacked_after_ms(uint64_t ms)
{
	scene_wait_ms(ms), scene_horizon();
	scene_wait_ms(10), scene_horizon();
	return scene_usage().unpacked_conns;
}

/* All on one thread, which then serves a callback. */
static void open_streams(void)
{
	for (int i = 0; i < STREAMS; i++)
		lines[i] = shop_stream(SHOP_APP, i);

	struct line line = shop_open(SHOP_APP, shop_notice(0));

	shop_answer(&line, SHOP_OK);
	assert_int_equal(unpacked_after_ms(1100), 0);
	scene.record_count = 0;
}

static const struct callback *record_of(size_t index)
{
	return &scene_record(RECORD_CALLBACK, index)->callback;
}

static void any_words_come_back_as_they_were(void **state)
{
	uint64_t words[200], sample[200], back[200], seed = 1;
	uint8_t bytes[sizeof(words) * 2];

	for (size_t count = 0; count <= 200; count++) {
		struct squeeze out = {.at = bytes}, in = {.at = bytes};

		for (size_t i = 0; i < count; i++) {
			seed = seed * 6364136223846793005 + 1442695040888963407;
			sample[i] = seed >> 20 & 1 ? seed : 0;
			words[i] =
				(seed >> 30) % 50 < count % 51 ? sample[i] : ~seed >> (seed >> 58);
		}
		squeeze_pack(&out, words, sample, 8 * count);
		assert_true(out.at + SQUEEZE_OVERRUN <= bytes + squeeze_bound(8 * count));
		squeeze_unpack(&in, back, sample, 8 * count);
		assert_ptr_equal(in.at, out.at);
		assert_memory_equal(back, words, 8 * count);
	}
}

static void a_stream_is_packed_between_heartbeats_and_keeps_its_record(void **state)
{
	start((struct timeline_options){0});
	open_streams();
	for (int beat = 0; beat < 3; beat++) {
		shop_answer(&lines[7], SHOP_CHUNK);
		assert_int_equal(scene_usage().unpacked_conns, 3);
		assert_int_equal(unpacked_after_ms(10), 0);
		scene_wait_ms(20000);
	}
	shop_answer(&lines[7], SHOP_LAST_CHUNK), scene_feed();

	const struct callback *stream = record_of(0);

	assert_int_equal(scene.record_count, 1);
	assert_string_equal(stream->path, "/events");
	assert_string_equal(stream->peer, "10.0.0.9:40022");
	assert_int_equal(stream->outcome, OUTCOME_ANSWERED);
	assert_int_equal(stream->link, LINK_EXACT);
	assert_int_equal(stream->read_whole, TRUTH_TRUE);
	assert_int_equal(stream->hops[1].pid, SHOP_APP);
	assert_in_range(stream->segment_us[SEGMENT_HANDLER], 61170000, 61180000);
	scene_close();
	assert_int_equal(scene_count(RECORD_CALLBACK), STREAMS);
	assert_int_equal(scene_count(RECORD_LOSS), 0);
}

static void a_quiet_stream_and_an_idle_connection_are_small(void **state)
{
	start((struct timeline_options){0});

	size_t before = scene_usage().bytes;

	open_streams();
	assert_in_range((scene_usage().bytes - before) / STREAMS, 100, 600);
	before = scene_usage().bytes;
	for (int i = 0; i < STREAMS; i++)
		shop_http2(SCENE_PROXY);
	assert_int_equal(unpacked_after_ms(1100), 0);
	assert_in_range((scene_usage().bytes - before) / STREAMS, 250, 600);
	scene_close();
}

static void a_packed_stream_is_written_after_five_minutes(void **state)
{
	start((struct timeline_options){0});
	open_streams();
	unpacked_after_ms(298000);
	assert_int_equal(scene.record_count, 0);
	assert_int_equal(unpacked_after_ms(2000), 0);
	assert_int_equal(scene_count(RECORD_CALLBACK), STREAMS);
	assert_int_equal(record_of(0)->outcome, OUTCOME_UNFINISHED);
	assert_int_equal(record_of(0)->status, 200);
	scene.record_count = 0;
	for (int period = 0; period < 3; period++) {
		shop_answer(&lines[0], SHOP_CHUNK);
		assert_int_equal(unpacked_after_ms(302000), 0);
	}
	scene_close();
	assert_int_equal(scene.record_count, 0);
}

static void a_stream_that_is_never_quiet_again_is_written_too(void **state)
{
	start((struct timeline_options){0});
	open_streams();
	unpacked_after_ms(297000);
	for (int i = 0; i < 1500; i++)
		shop_answer(&lines[0], SHOP_CHUNK), scene_wait_ms(2), scene_feed();
	assert_int_equal(scene_count(RECORD_CALLBACK), STREAMS);
	scene_close();
}

static void an_idle_http2_connection_keeps_its_header_table(void **state)
{
	start((struct timeline_options){0});

	struct scene_conn conn = shop_http2(SHOP_APP);

	assert_int_equal(unpacked_after_ms(1100), 0);
	shop_frame(&conn, true, SHOP_HEADERS, SHOP_END_HEADERS, 3, "\x83\x87\xc0");
	shop_frame(&conn, true, SHOP_DATA, SHOP_END_STREAM, 3, "id=7");
	shop_frame(&conn, false, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, 3, "\x88\xc0");
	scene_feed(), scene_close();
	assert_string_equal(record_of(1)->path, "/pay");
	assert_string_equal(record_of(1)->event_id, "7");
	assert_int_equal(record_of(1)->status, 200);
}

static void a_websocket_is_packed(void **state)
{
	start((struct timeline_options){0});

	struct line line = shop_open(SHOP_APP, "GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n");

	shop_answer(&line, "HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n");
	assert_int_equal(unpacked_after_ms(1100), 0);
	shop_ask(&line, "\x81\x81masked");
	assert_int_equal(unpacked_after_ms(10), 0);
	assert_int_equal(scene_horizon().blind_mono_ns, 0);
	scene_close();
	assert_int_equal(scene.record_count, 1);
}

static void long_polls_are_packed_but_for_those_that_a_look_asks(void **state)
{
	start((struct timeline_options){0});
	for (int i = 0; i < STREAMS; i++)
		lines[i] = shop_open(SHOP_APP, shop_get(i));
	scene_wait_ms(1001);

	struct line line = shop_open(SHOP_APP, shop_notice(0));

	shop_answer(&line, SHOP_OK);
	assert_int_equal(unpacked_after_ms(11000), 3 * 64);
	shop_answer(&lines[0], SHOP_OK), scene_feed();
	assert_int_equal(record_of(1)->link, LINK_EXACT);
	assert_int_equal(record_of(1)->status, 200);
	scene_close();
}

static void identical_streams_are_ambiguous_and_packed(void **state)
{
	start((struct timeline_options){0});
	for (int i = 0; i < STREAMS; i++)
		lines[i].edge = receive(SCENE_PROXY, shop_get(0));
	for (int i = 0; i < STREAMS; i++)
		lines[i].way = forward(SHOP_APP, shop_get(0));
	for (int i = 0; i < STREAMS; i++)
		shop_answer(&lines[i], SHOP_STREAM_HEAD);

	struct line line = shop_open(SHOP_APP, shop_notice(0));

	shop_answer(&line, SHOP_OK);
	assert_int_equal(unpacked_after_ms(1100), 0);
	/* They are not among the candidates of a later one. */
	line = shop_stream(SHOP_APP, 0);
	shop_answer(&line, SHOP_LAST_CHUNK), shop_answer(&lines[5], SHOP_LAST_CHUNK), scene_feed();
	assert_int_equal(record_of(1)->link, LINK_EXACT);
	assert_int_equal(record_of(2)->link, LINK_AMBIGUOUS);
	scene_close();
}

static void identical_callbacks_still_wait_to_be_told_apart(void **state)
{
	start((struct timeline_options){0});
	for (int i = 0; i < 2; i++)
		lines[i].edge = receive(SCENE_PROXY, shop_notice(0));
	for (int i = 0; i < 2; i++)
		lines[i].way = forward(SHOP_APP + i, shop_notice(0));
	assert_int_equal(unpacked_after_ms(3000), 6);
	shop_answer(&lines[1], SHOP_OK), scene_feed();
	assert_int_equal(record_of(0)->link, LINK_EXACT);
	scene_close();
}

static void a_stream_that_holds_a_worker_is_still_named(void **state)
{
	start((struct timeline_options){0});
	shop_stream(SHOP_APP, 0);
	assert_int_equal(unpacked_after_ms(5000), 3);
	shop_open(0, shop_notice(1));
	scene_wait_ms(3000);
	assert_string_equal(scene_look(SCOPE_CALLBACKS)->list[0].record.callback.held_by,
			    "/events");
	scene_close();
}

static void a_packed_stream_that_blocks_its_loop_is_named(void **state)
{
	start((struct timeline_options){0});
	open_streams();

	uint64_t from_mono_ns = 1000 * scene.now_us;
	struct line line = shop_open(0, shop_notice(1));

	scene_wait_ms(200);

	struct turn_event *turn = add(EVENT_TURN, sizeof(*turn));

	turn->thread = turn->tgid = SHOP_APP;
	turn->from_mono_ns = turn->turn_mono_ns = turn->woke_mono_ns = from_mono_ns;
	turn->cause = (struct turn_request){lines[3].way.inner.id, from_mono_ns};
	scene_accept(&line.way.inner, SHOP_APP);
	scene_read(&line.way.inner, shop_notice(1));
	shop_answer(&line, SHOP_OK), scene_feed();
	assert_string_equal(record_of(0)->held_by, "/events");
	scene_close();
}

/* Any of the streams could have fired it. */
static void a_probe_is_not_given_to_the_only_request_that_is_unpacked(void **state)
{
	start((struct timeline_options){.has_done_probe = true});
	for (int i = 0; i < STREAMS; i++)
		shop_stream(SHOP_APP, i);
	assert_int_equal(unpacked_after_ms(1100), 3);

	struct line line = shop_open(SHOP_APP, shop_notice(1));

	/* The last stream's thread has now gone on to something else. */
	assert_int_equal(unpacked_after_ms(11000), 3);
	scene_probe(SHOP_APP, PROBE_DONE, NULL);
	shop_answer(&line, SHOP_OK), scene_feed(), scene_close();
	assert_int_equal(record_of(0)->handled_at, NUMBER_NULL);
	assert_int_equal(scene.unbound_probes, 1);
}

static void a_request_that_lies_unread_on_a_packed_connection_is_seen(void **state)
{
	start((struct timeline_options){0});

	struct line line = shop_open(SHOP_APP, shop_notice(0));

	shop_answer(&line, SHOP_OK);
	assert_int_equal(unpacked_after_ms(1100), 0);

	uint64_t came_us = scene.now_us;

	scene_packet(&line.edge, shop_notice(1));
	assert_int_equal(unpacked_after_ms(20000), 1);
	assert_int_equal(scene_horizon().to_mono_ns / 1000, came_us);
	assert_int_equal(scene_look(SCOPE_CALLBACKS)->count_in[SEGMENT_EDGE_WAIT], 1);
	scene_close();
}

static void a_long_poll_that_is_judged_stays_in_every_look(void **state)
{
	start((struct timeline_options){.all_requests = true});
	for (int i = 0; i < STREAMS; i++)
		shop_open(0, shop_get(i));
	unpacked_after_ms(15000);
	assert_int_equal(scene_look(SCOPE_ALL)->count, STREAMS);
	scene_close();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_words_come_back_as_they_were),
		cmocka_unit_test(a_stream_is_packed_between_heartbeats_and_keeps_its_record),
		cmocka_unit_test(a_quiet_stream_and_an_idle_connection_are_small),
		cmocka_unit_test(a_packed_stream_is_written_after_five_minutes),
		cmocka_unit_test(a_stream_that_is_never_quiet_again_is_written_too),
		cmocka_unit_test(an_idle_http2_connection_keeps_its_header_table),
		cmocka_unit_test(a_websocket_is_packed),
		cmocka_unit_test(long_polls_are_packed_but_for_those_that_a_look_asks),
		cmocka_unit_test(identical_streams_are_ambiguous_and_packed),
		cmocka_unit_test(identical_callbacks_still_wait_to_be_told_apart),
		cmocka_unit_test(a_stream_that_holds_a_worker_is_still_named),
		cmocka_unit_test(a_packed_stream_that_blocks_its_loop_is_named),
		cmocka_unit_test(a_probe_is_not_given_to_the_only_request_that_is_unpacked),
		cmocka_unit_test(a_request_that_lies_unread_on_a_packed_connection_is_seen),
		cmocka_unit_test(a_long_poll_that_is_judged_stays_in_every_look),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
