/* Exchanges that are timed from bytes that cannot be read, at known times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "protocol/alert.h"
#include "record/names.h"
#include "tests/unit/scene.h"

#define APP 200
#define POST "POST /pay HTTP/1.1\r\nContent-Length: 4\r\n\r\nabcd"
#define GET "GET / HTTP/1.1\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define TIMED_OUT "HTTP/1.1 504 No\r\nContent-Length: 0\r\n\r\n"

/* The sizes of TLS 1.3 records. */
enum {
	ALERT = 19,
	JAVA_ALERT = 35,
	HTTP2_ACK = 26,
	CONTINUE = 42,
	FINISHED = 53,
	JAVA_FINISHED = 85,
	ANSWER = 120,
	REQUEST = 150,
	TICKET = 250
};

#define RESUMES "\0\55\0\2\1\1"
#define OFFERS_BOTH "\0\20\0\16\0\14\2h2\10http/1.1"
#define NAMES_HTTP2 "\0\20\0\5\0\3\2h2"

static struct scene_conn edge;
static uint8_t wire[300]; /* the records of the next read or write */
static size_t wire_length, piece_max;

static uint8_t *record(enum tls_record_type type, size_t size)
{
	uint8_t *header = wire + wire_length;

	wire_length += TLS_HEADER_SIZE + size;
	assert_true(wire_length <= sizeof(wire));
	memset(header, 0, TLS_HEADER_SIZE + size);
	memcpy(header, (uint8_t[]){type, 3, 3, size >> 8, size}, TLS_HEADER_SIZE);
	return header + TLS_HEADER_SIZE;
}

static void hello_with(bool is_client, const char *extensions, size_t length)
{
	size_t fixed = is_client ? 47 : 44;
	uint8_t *hello = record(TLS_HANDSHAKE_RECORD, fixed + length);

	memcpy(hello, (uint8_t[]){is_client ? 1 : 2, 0, 0, fixed + length - 4, 3, 3}, 6);
	if (is_client)
		memcpy(hello + 39, (uint8_t[]){0, 2, 0x13, 1, 1, 0}, 6);
	hello[fixed - 1] = length;
	memcpy(hello + fixed, extensions, length);
}

#define hello(is_client, literal) hello_with(is_client, literal, sizeof(literal) - 1)

static const char *filler(size_t length)
{
	static char text[sizeof(wire) + 1];

	memset(text, '.', length);
	text[length] = '\0';
	return text;
}

/* `bytes` is NULL where they are not captured. */
static struct io_event *move(struct scene_conn *conn, bool is_write, const uint8_t *bytes,
			     size_t length)
{
	if (is_write)
		scene_write(conn, filler(length));
	else
		scene_read(conn, filler(length));

	struct io_event *event = (struct io_event *)scene.events[scene.event_count - 1].bytes;

	event->head.flags = EVENT_OPAQUE | (bytes ? EVENT_CAPTURED : 0);
	if (bytes)
		memcpy(event + 1, bytes, length);
	return event;
}

static void come(void)
{
	scene_packet(&edge, filler(wire_length));
}

static void be_read(void)
{
	for (size_t at = 0; at < wire_length; at += piece_max)
		move(&edge, false, wire + at,
		     wire_length - at < piece_max ? wire_length - at : piece_max);
	wire_length = 0;
}

/* Each takes the size of a last record of application data, or 0. */
static void client(size_t size)
{
	if (size)
		record(TLS_ENCRYPTED, size);
	come();
	be_read();
}

static struct io_event *server(size_t size)
{
	if (size)
		record(TLS_ENCRYPTED, size);

	struct io_event *event = move(&edge, true, wire, wire_length);

	wire_length = 0;
	return event;
}

static void start(void)
{
	scene_start();
	piece_max = sizeof(wire);
	wire_length = 0;
}

static void connect_to_app(void)
{
	edge = scene_arrive(0);
	scene_accept(&edge, APP);
}

/* Up to the client's Finished, which is left for the next read. It takes 2 ms. */
#define shake_hands(extensions) (connect_to_app(), hello(true, extensions), go_on_with_tls13())

static void go_on_with_tls13(void)
{
	client(0);
	hello(false, "");
	server(200);
	scene_wait_ms(2);
	record(TLS_CHANGE_CIPHER, 1);
	record(TLS_ENCRYPTED, FINISHED);
}

static void open_with_a_ticket(void)
{
	shake_hands(RESUMES);
	client(0);
	server(TICKET);
}

static void ask(uint64_t handler_ms)
{
	scene_wait_ms(1);
	client(REQUEST);
	scene_wait_ms(handler_ms);
	server(ANSWER);
}

static void leave(void)
{
	scene_note(&edge, EVENT_PEER_FIN);
	scene_note(&edge, EVENT_SHUTDOWN);
}

static void make_older(void)
{
	scene.events[scene.event_count - 2].head.flags |= EVENT_OLD;
}

/* `expected` has each callback's segments that are not 0, and then each unseen record's reason. */
static void assert_played(struct timeline_options options, const char *expected)
{
	char text[1024] = "";

	scene_play(options);
	for (size_t index = 0; index < scene_count(RECORD_CALLBACK); index++) {
		const struct callback *callback = &scene_record(RECORD_CALLBACK, index)->callback;

		for (int i = 0; i < SEGMENT_COUNT; i++)
			if (callback->segment_us[i] > 0)
				snprintf(strchr(text, 0), 32, " %s=%g", segment_names[i],
					 (double)callback->segment_us[i] / 1000);
		snprintf(strchr(text, 0), 32, "%s%s%s;", *callback->path ? " plain" : "",
			 callback->link == LINK_AMBIGUOUS ? " ambiguous" : "",
			 callback->outcome == OUTCOME_SENDER_LEFT ? " left" : "");
		assert_int_equal(callback->opaque, *callback->path ? TRUTH_NULL : TRUTH_TRUE);
		if (!*callback->path)
			assert_true(callback->status == NUMBER_NULL && !callback->acked &&
				    !*callback->method && !*callback->provider);
	}
	for (size_t index = 0; index < scene_count(RECORD_UNSEEN); index++)
		snprintf(strchr(text, 0), 32, " %s",
			 unseen_reason_names[scene_record(RECORD_UNSEEN, index)->unseen.reason]);
	assert_string_equal(text + !!*text, expected);
	assert_int_equal(scene_count(RECORD_LOSS), 0);
}

#define assert_records(expected) assert_played((struct timeline_options){0}, expected)

static void kept_alive_requests_are_timed_however_they_are_read(void **state)
{
	static const size_t pieces[] = {1, 5, 64, sizeof(wire)};

	for (size_t i = 0; i < sizeof(pieces) / sizeof(*pieces); i++) {
		start();
		piece_max = pieces[i];
		open_with_a_ticket();
		ask(600);
		scene_wait_ms(5000);
		record(TLS_ENCRYPTED, REQUEST);
		come();
		scene_wait_ms(300);
		be_read();
		scene_wait_ms(40);
		client(REQUEST);
		scene_wait_ms(7);
		server(ANSWER);
		scene_wait_ms(3);
		server(ANSWER);
		scene_wait_ms(400);
		client(ALERT);
		server(JAVA_ALERT);
		leave();
		assert_records("tls=2 sender=1 handler=600; upload=40 app_wait=300 handler=10;");
	}
}

static void tls12_has_no_doubts_even_with_a_false_start(void **state)
{
	for (int is_early = 0; is_early <= 1; is_early++) {
		start();
		connect_to_app();
		hello(true, OFFERS_BOTH);
		client(0);
		hello(false, "");
		server(0);
		scene_wait_ms(2);
		record(TLS_CHANGE_CIPHER, 1);
		record(TLS_HANDSHAKE_RECORD, 40);
		client(is_early ? REQUEST : 0);
		record(TLS_CHANGE_CIPHER, 1);
		record(TLS_HANDSHAKE_RECORD, 40);
		server(0);
		if (!is_early)
			client(REQUEST);
		scene_wait_ms(3000);
		server(ANSWER);
		scene_wait_ms(3000);
		record(TLS_ALERT, 26);
		server(0);
		assert_records("tls=2 handler=3000;");
	}
}

static void a_handshake_that_queues_for_other_workers_is_a_wait_for_the_app(void **state)
{
	start();
	connect_to_app();
	hello(true, "");
	client(0);
	scene_wait_ms(5);
	hello(false, "");
	server(0);
	scene_wait_ms(700);
	server(200)->thread = APP + 1;
	record(TLS_ENCRYPTED, JAVA_FINISHED);
	client(0);
	ask(4);
	assert_records("tls=5 sender=1 app_wait=700 handler=4;");
}

static void a_ticket_after_the_request_is_no_answer(void **state)
{
	for (int count = 1; count <= 2; count++) {
		start();
		shake_hands(RESUMES);
		client(REQUEST);
		for (int i = 0; i < count; i++)
			server(TICKET);
		scene_wait_ms(3000);
		server(ANSWER);
		assert_records("tls=2 handler=3000;");
	}
}

static void a_sender_may_leave_after_only_a_ticket(void **state)
{
	start();
	shake_hands(RESUMES);
	client(REQUEST);
	server(TICKET);
	scene_wait_ms(3000);
	scene_note(&edge, EVENT_PEER_FIN);
	scene_wait_ms(3000);
	server(ANSWER);
	server(ANSWER);
	assert_records("tls=2 handler=3000 left;");
}

/* A hung event loop that wrote a ticket looks like an idle one that wrote an answer. */
static void what_may_be_a_ticket_or_an_answer_is_not_guessed(void **state)
{
	for (int ending = 0; ending < 3; ending++) {
		start();
		shake_hands(RESUMES);
		client(REQUEST);
		server(TICKET);
		scene_wait_ms(3000);
		if (ending == 1)
			leave();
		if (ending == 2)
			ask(5);
		assert_records(ending == 2 ? "handler=5; tls_unreadable" : "tls_unreadable");
	}
}

static void a_server_is_known_by_its_earlier_connections(void **state)
{
	start();
	open_with_a_ticket();
	shake_hands(RESUMES);
	client(REQUEST);
	server(TICKET);
	scene_wait_ms(3000);
	leave();
	assert_records("tls=2 handler=3000 left;");

	start();
	for (int is_kept = 0; is_kept <= 1; is_kept++) {
		shake_hands(RESUMES);
		client(REQUEST);
		scene_wait_ms(4);
		server(ANSWER);
		scene_wait_ms(is_kept ? 3000 : 1);
		leave();
	}
	assert_records("tls=2 handler=4; tls=2 handler=4;");
}

static void a_continue_is_no_answer(void **state)
{
	start();
	open_with_a_ticket();
	client(REQUEST);
	scene_wait_ms(3);
	server(CONTINUE);
	scene_wait_ms(2000);
	client(REQUEST);
	scene_wait_ms(5);
	server(ANSWER);
	assert_records("tls=2 upload=2000 dispatch=3 handler=5;");
}

static void a_body_that_is_read_after_its_answer_is_no_request(void **state)
{
	start();
	open_with_a_ticket();
	client(REQUEST);
	uint8_t body[TLS_HEADER_SIZE + REQUEST] = {TLS_ENCRYPTED, 3, 3, 0, REQUEST};

	scene_packet(&edge, filler(sizeof(body)));
	scene_wait_ms(5);
	server(ANSWER);
	move(&edge, false, body, sizeof(body));
	scene_wait_ms(3000);
	leave();
	assert_records("tls=2 handler=5;");
}

static void a_record_that_is_cut_short_is_an_upload(void **state)
{
	start();
	open_with_a_ticket();
	record(TLS_ENCRYPTED, REQUEST);
	wire_length -= 10;
	client(0);
	scene_wait_ms(3000);
	leave();
	assert_records("tls=2 upload=3000 left;");
}

static void a_connection_with_no_request_has_no_record(void **state)
{
	start();
	open_with_a_ticket();
	scene_wait_ms(3000);
	client(ALERT);
	leave();
	assert_records("");
	assert_int_equal(scene_record(RECORD_CONNECTION, 0)->connection.outcome,
			 CONNECTION_NO_REQUEST);
}

static void http2_is_told_by_the_hellos(void **state)
{
	start();
	shake_hands(NAMES_HTTP2);
	client(0);
	ask(600);
	assert_records("multiplexed");

	start();
	connect_to_app();
	hello(true, OFFERS_BOTH);
	client(0);
	hello(false, NAMES_HTTP2);
	server(0);
	record(TLS_CHANGE_CIPHER, 1);
	record(TLS_HANDSHAKE_RECORD, 40);
	client(0);
	ask(600);
	assert_records("multiplexed");
}

static void http2_is_told_by_any_of_its_small_records(void **state)
{
	for (int sign = 0; sign <= 4; sign++) {
		start();
		shake_hands(OFFERS_BOTH);
		client(sign == 1 ? 64 + TLS13_OVERHEAD : REQUEST);
		scene_wait_ms(1);
		server(sign == 2 ? 40 + TLS13_OVERHEAD : ANSWER);
		scene_wait_ms(1);
		if (sign == 4)
			client(REQUEST);
		if (sign >= 3)
			client(HTTP2_ACK);
		assert_records(sign ? "multiplexed" : "tls=2 handler=1;");
	}
}

static void streams_and_websockets_are_not_timed(void **state)
{
	start();
	open_with_a_ticket();
	ask(1);
	for (int i = 0; i < 9; i++) {
		scene_wait_ms(200);
		server(ANSWER);
	}
	assert_records("multiplexed");

	for (int is_pushed = 0; is_pushed <= 1; is_pushed++) {
		start();
		open_with_a_ticket();
		ask(1);
		scene_wait_ms(3000);
		if (is_pushed)
			server(ANSWER);
		else
			client(30);
		ask(9000);
		assert_records("tls=2 sender=1 handler=1; multiplexed");
	}
}

static void an_older_connection_is_timed_by_headers_alone(void **state)
{
	start();
	connect_to_app();
	make_older();
	for (int i = 0; i < 2; i++) {
		scene_wait_ms(50);
		record(TLS_ENCRYPTED, 100);
		record(TLS_ENCRYPTED, 100);
		come();
		move(&edge, false, wire, TLS_HEADER_SIZE);
		move(&edge, false, NULL, wire_length - TLS_HEADER_SIZE);
		wire_length = 0;
		scene_wait_ms(600);
		server(ANSWER);
	}
	scene_wait_ms(50);
	client(JAVA_ALERT);
	leave();
	assert_records("handler=600; handler=600;");
}

static void decrypt(bool is_write, const char *text)
{
	struct io_event *event = move(&edge, is_write, (const uint8_t *)text, strlen(text));

	event->head.flags = EVENT_CAPTURED | EVENT_DECRYPTED | EVENT_BOUND;
	event->offset = 0;
	event->read_seq = edge.sent;
}

static void a_request_that_turns_readable_has_one_record(void **state)
{
	for (int has_earlier = 0; has_earlier <= 1; has_earlier++) {
		start();
		open_with_a_ticket();
		if (has_earlier)
			ask(7);
		scene_wait_ms(1);
		client(REQUEST);
		decrypt(false, POST);
		scene_wait_ms(600);
		decrypt(true, OK);
		assert_records(has_earlier ? "tls=2 sender=1 handler=7; handler=600 plain;"
					   : "tls=2 sender=1 handler=600 plain;");
	}
}

static void a_request_whose_answer_turns_readable_stays_opaque(void **state)
{
	start();
	open_with_a_ticket();
	client(REQUEST);
	scene_wait_ms(600);
	decrypt(true, OK);
	assert_records("tls=2 handler=600;");
}

static void a_path_cannot_select_them(void **state)
{
	start();
	open_with_a_ticket();
	ask(600);
	assert_played((struct timeline_options){.paths = (const char *[]){"/"}, .path_count = 1},
		      "tls_unreadable");
}

struct passage {
	struct scene_conn edge, upstream, inner;
};

static void receive(struct passage *passage, const char *request)
{
	passage->edge = scene_arrive(0);
	scene_accept(&passage->edge, SCENE_PROXY);
	scene_packet(&passage->edge, request);
	scene_read(&passage->edge, request);
}

static void pass_on(struct passage *passage, uint16_t port, size_t length)
{
	passage->upstream = scene_dial(port);
	passage->inner = scene_connect(&passage->upstream);
	move(&passage->upstream, true, NULL, length);
}

static void take_up(struct passage *passage, uint32_t pid)
{
	scene_accept(&passage->inner, pid);
	move(&passage->inner, false, NULL, passage->upstream.offset[1]);
}

static void answer(struct passage *passage, size_t length)
{
	move(&passage->inner, true, NULL, length);
	move(&passage->upstream, false, NULL, length);
}

static void an_unknown_protocol_is_timed_by_its_turns(void **state)
{
	struct passage passage;

	for (int is_answered = 0; is_answered <= 1; is_answered++) {
		start();
		receive(&passage, POST);
		pass_on(&passage, 4000, 200);
		scene_wait_ms(300);
		take_up(&passage, APP);
		scene_wait_ms(600);
		if (is_answered)
			answer(&passage, 30);
		scene_note(&passage.upstream, EVENT_SHUTDOWN);
		scene_write(&passage.edge, is_answered ? OK : TIMED_OUT);
		assert_records("app_backlog=300 handler=600 plain;");
		assert_int_equal(scene_record(RECORD_CALLBACK, 0)->callback.hops[1].opaque,
				 TRUTH_TRUE);
	}
}

static void tries_that_end_together_are_ambiguous(void **state)
{
	struct passage a, b;

	for (int are_apart = 0; are_apart <= 1; are_apart++) {
		start();
		receive(&a, POST);
		receive(&b, POST);
		pass_on(&a, 4000, 200);
		pass_on(&b, 4000, 200);
		take_up(&a, APP);
		take_up(&b, APP + 1);
		scene_wait_ms(100);
		answer(&b, 30);
		if (are_apart) {
			scene_write(&b.edge, OK);
			scene_wait_ms(500);
		}
		answer(&a, 30);
		if (!are_apart)
			scene_write(&b.edge, OK);
		scene_write(&a.edge, OK);
		assert_records(are_apart
				       ? "handler=100 plain; handler=600 plain;"
				       : "remote=100 plain ambiguous; remote=100 plain ambiguous;");
	}
}

static void a_proxys_other_traffic_is_no_try(void **state)
{
	static const struct {
		uint64_t before_ms, after_ms;
		size_t sent, answered;
		uint16_t port;
	} cases[] = {
		{0, 0, 200, 30, 6379},	 /* Redis */
		{0, 0, 20, 30, 4000},	 /* a look-up, too small to hold the request */
		{0, 0, 200, 4, 4000},	 /* a queue that takes it, and says so */
		{0, 0, 200, 0, 4000},	 /* a log */
		{200, 0, 200, 30, 4000}, /* health checks */
		{0, 200, 200, 30, 4000},
	};
	struct passage passage;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		start();
		receive(&passage, GET);
		scene_wait_ms(cases[i].before_ms);
		pass_on(&passage, cases[i].port, cases[i].sent);
		take_up(&passage, APP);
		scene_wait_ms(300 - cases[i].before_ms - cases[i].after_ms);
		if (cases[i].answered)
			answer(&passage, cases[i].answered);
		scene_wait_ms(cases[i].after_ms);
		scene_write(&passage.edge, OK);
		assert_records("remote=300 plain;");
		assert_int_equal(scene_record(RECORD_CALLBACK, 0)->callback.hop_count, 1);
	}
}

static void a_hello_that_lies_unread_upstream_is_a_queue(void **state)
{
	struct passage passage;

	start();
	receive(&passage, POST);
	pass_on(&passage, 8443, 200);
	scene.events[scene.event_count - 1].head.flags |= EVENT_BOUND;
	scene_accept(&passage.inner, APP);
	scene_wait_ms(900);
	scene_note(&passage.upstream, EVENT_SHUTDOWN);
	scene_write(&passage.edge, TIMED_OUT);
	assert_records("app_wait=900 plain;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kept_alive_requests_are_timed_however_they_are_read),
		cmocka_unit_test(tls12_has_no_doubts_even_with_a_false_start),
		cmocka_unit_test(a_handshake_that_queues_for_other_workers_is_a_wait_for_the_app),
		cmocka_unit_test(a_ticket_after_the_request_is_no_answer),
		cmocka_unit_test(a_sender_may_leave_after_only_a_ticket),
		cmocka_unit_test(what_may_be_a_ticket_or_an_answer_is_not_guessed),
		cmocka_unit_test(a_server_is_known_by_its_earlier_connections),
		cmocka_unit_test(a_continue_is_no_answer),
		cmocka_unit_test(a_body_that_is_read_after_its_answer_is_no_request),
		cmocka_unit_test(a_record_that_is_cut_short_is_an_upload),
		cmocka_unit_test(a_connection_with_no_request_has_no_record),
		cmocka_unit_test(http2_is_told_by_the_hellos),
		cmocka_unit_test(http2_is_told_by_any_of_its_small_records),
		cmocka_unit_test(streams_and_websockets_are_not_timed),
		cmocka_unit_test(an_older_connection_is_timed_by_headers_alone),
		cmocka_unit_test(a_request_that_turns_readable_has_one_record),
		cmocka_unit_test(a_request_whose_answer_turns_readable_stays_opaque),
		cmocka_unit_test(a_path_cannot_select_them),
		cmocka_unit_test(an_unknown_protocol_is_timed_by_its_turns),
		cmocka_unit_test(tries_that_end_together_are_ambiguous),
		cmocka_unit_test(a_proxys_other_traffic_is_no_try),
		cmocka_unit_test(a_hello_that_lies_unread_upstream_is_a_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
