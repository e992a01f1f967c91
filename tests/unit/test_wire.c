/* Gaps, retransmissions and the fates of connections, on events with known times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/scene.h"
#include "timeline/model/spans.h"

#define HEAD "POST /pay HTTP/1.1\r\nContent-Length: 100\r\n\r\n"
#define TEN "0123456789"
#define BODY TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN
#define SIZE (sizeof(HEAD BODY) - 1)
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static struct scene_conn edge;

static const struct callback *callback(size_t index)
{
	return &scene_record(RECORD_CALLBACK, index)->callback;
}

static void start(void)
{
	scene_start();
	edge = scene_arrive(0);
	scene_accept(&edge, SCENE_PROXY);
}

static void packet(uint32_t seq, uint32_t length)
{
	edge.sent = seq;
	scene_packet(&edge, &(HEAD BODY)[SIZE - length]);
}

static void note(enum event_type type, uint16_t flags)
{
	scene_note(&edge, type);
	scene.events[scene.event_count - 1].head.flags = flags;
}

static void serve(void)
{
	scene_read(&edge, HEAD BODY);
	scene_write(&edge, OK);
}

static void starts_a_request_at_the_first_packet_that_came(void **state)
{
	start();
	packet(0, SIZE), serve();
	scene_wait_ms(5000), packet(SIZE + 100, SIZE - 100);
	scene_wait_ms(2000), packet(SIZE, 100);
	scene_wait_ms(7), serve();
	scene_wait_ms(20), packet(2 * SIZE, SIZE), serve();
	scene_play((struct timeline_options){0});
	assert_int_equal(callback(1)->total_us, 2007000);
	assert_int_equal(callback(1)->gap_us, 2000000);
	assert_int_equal(callback(1)->segment_us[SEGMENT_SENDER], 2000000);
	assert_int_equal(callback(1)->segment_us[SEGMENT_EDGE_WAIT], 7000);
	assert_int_equal(callback(1)->retransmissions, 1);
	for (int i = 0; i <= 2; i += 2)
		assert_true(callback(i)->gap_us == NUMBER_NULL &&
			    callback(i)->retransmissions == NUMBER_NULL);
}

static void dates_a_packet_that_this_host_dropped_by_its_copy(void **state)
{
	start();
	scene_wait_ms(1), packet(0, SIZE);
	scene_wait_ms(210), packet(0, SIZE);
	scene_wait_ms(420), packet(0, SIZE);
	scene_wait_ms(7), serve();
	/* A probe for a delayed acknowledgement comes sooner. */
	scene_wait_ms(20), packet(SIZE, SIZE);
	scene_wait_ms(30), packet(SIZE, SIZE);
	scene_wait_ms(600), serve();
	scene_play((struct timeline_options){0});
	assert_int_equal(callback(0)->gap_us, 630000);
	assert_int_equal(callback(0)->segment_us[SEGMENT_EDGE_WAIT], 7000);
	assert_true(callback(1)->gap_us == NUMBER_NULL);
	assert_int_equal(callback(1)->segment_us[SEGMENT_EDGE_WAIT], 630000);
}

static void blames_no_server_for_a_copy_that_was_dropped_too(void **state)
{
	for (int has_hole = 0; has_hole < 2; has_hole++) {
		start();
		scene_wait_ms(1), packet(0, SIZE);
		scene_wait_ms(210), packet(0, SIZE);
		scene_wait_ms(900), note(EVENT_STILL_OPEN, has_hole ? EVENT_HOLE : 0);
		scene_play((struct timeline_options){0});
		assert_int_equal(callback(0)->segment_us[SEGMENT_EDGE_WAIT] >= 900000, !has_hole);
		assert_int_equal(callback(0)->gap_us >= 1110000, has_hole);
	}
}

static void takes_no_bridge_and_no_missed_packet_for_a_loss(void **state)
{
	start();
	packet(0, 50), packet(0, 50), packet(100, SIZE - 100), packet(100, SIZE - 100);
	scene_wait_ms(900), serve();
	scene_wait_ms(900), packet(SIZE, SIZE), serve();
	note(EVENT_STILL_OPEN, 0);
	scene_play((struct timeline_options){0});
	for (int i = 0; i < 2; i++)
		assert_true(callback(i)->gap_us == NUMBER_NULL &&
			    callback(i)->retransmissions == NUMBER_NULL);
	assert_int_equal(scene_count(RECORD_CONNECTION), 0);
}

/* Each packet comes once, in a random order, 2 ms after the last. Few enough leave no doubt. */
static void sums_the_gaps_of_any_order(void **state)
{
	unsigned seed = 1;

	for (int round = 0; round < 300; round++) {
		const unsigned count = round % 2 ? 11 : 143, size = SIZE / count;
		bool has_come[SIZE + 1] = {0};
		unsigned front = 0, end = 0;
		int64_t gap_us = 0;

		start();
		while (front < count) {
			unsigned next = front + rand_r(&seed) % (count - front);

			if (has_come[next])
				continue;
			gap_us += front < end ? 2000 : 0;
			scene_wait_ms(2), packet(next * size, size);
			has_come[next] = true;
			end = next < end ? end : next + 1;
			while (has_come[front])
				front++;
		}
		serve();
		scene_play((struct timeline_options){0});
		assert_int_equal(callback(0)->segment_us[SEGMENT_PROXY], 0);
		if (count == 11 && gap_us)
			assert_int_equal(callback(0)->gap_us, gap_us);
		else if (gap_us)
			assert_in_range(callback(0)->gap_us, 1, callback(0)->total_us);
	}
}

static void counts_a_stuck_connection_once_and_a_young_gap_never(void **state)
{
	for (int waited_ms = 100; waited_ms <= 1000; waited_ms += 900) {
		start();
		packet(100, 10);
		scene_wait_ms(waited_ms);
		note(EVENT_PEER_RESET, EVENT_HOLE), note(EVENT_GONE, EVENT_HOLE);
		scene_play((struct timeline_options){0});
		assert_int_equal(scene_count(RECORD_CONNECTION), waited_ms == 1000);
	}
	assert_int_equal(scene_record(RECORD_CONNECTION, 0)->connection.count, 1);
}

static void counts_every_handshake_of_a_flood_of_different_alerts(void **state)
{
	int64_t count = 0;

	scene_start();
	for (int number = 1; number < 256; number++) {
		edge = scene_arrive(0);
		scene_accept(&edge, SCENE_PROXY);
		scene_read(&edge, "0123456789abc");
		memcpy(scene.events[scene.event_count - 1].bytes + sizeof(struct io_event),
		       (uint8_t[]){22, 3, 1, 0, 1, 1, 21, 3, 3, 0, 2, 2, number}, 13);
		note(EVENT_GONE, 0);
	}
	scene_play((struct timeline_options){0});
	assert_in_range(scene_count(RECORD_CONNECTION), 10, 30);
	for (size_t i = 0; i < scene_count(RECORD_CONNECTION); i++) {
		const struct connection_record *each =
			&scene_record(RECORD_CONNECTION, i)->connection;

		assert_true(each->count == 1 || !*each->alert);
		count += each->count;
	}
	assert_int_equal(count, 255);
	assert_string_equal(scene_record(RECORD_CONNECTION, 0)->connection.alert, "1");
	assert_string_equal(scene_record(RECORD_CONNECTION, 9)->connection.alert,
			    "unexpected_message");
}

static void keeps_the_sum_of_more_spans_than_it_has_room_for(void **state)
{
	struct spans spans = {0};

	for (uint64_t i = 1; i <= 100; i++) {
		spans_open(&spans, 100 * i);
		spans_close(&spans, 100 * i + 30);
	}
	spans_open(&spans, 20000);
	assert_int_equal(spans_within(&spans, 0, 20005), 3005);
	assert_int_equal(spans_within(&spans, 10030, 20000), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(starts_a_request_at_the_first_packet_that_came),
		cmocka_unit_test(dates_a_packet_that_this_host_dropped_by_its_copy),
		cmocka_unit_test(blames_no_server_for_a_copy_that_was_dropped_too),
		cmocka_unit_test(takes_no_bridge_and_no_missed_packet_for_a_loss),
		cmocka_unit_test(sums_the_gaps_of_any_order),
		cmocka_unit_test(counts_a_stuck_connection_once_and_a_young_gap_never),
		cmocka_unit_test(counts_every_handshake_of_a_flood_of_different_alerts),
		cmocka_unit_test(keeps_the_sum_of_more_spans_than_it_has_room_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
