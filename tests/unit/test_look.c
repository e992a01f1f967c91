/* The callbacks that are open: which they are, their stages, and what they wait on now. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "record/json.h"
#include "tests/unit/hanging.h"

#define APP 200
#define DATABASE 5432
#define CACHE 6379
#define NOTICE "POST /pay HTTP/1.1\r\nHost: shop\r\nContent-Length: 4\r\n\r\nid=1"
#define OTHER_NOTICE "POST /pay HTTP/1.1\r\nHost: shop\r\nContent-Length: 4\r\n\r\nid=2"
#define REFUND "POST /refund HTTP/1.1\r\nHost: shop\r\nContent-Length: 4\r\n\r\nid=3"
#define POLL "GET /orders/poll HTTP/1.1\r\nHost: shop.example\r\n\r\n"
#define FORM "POST /cart HTTP/1.1\r\nHost: shop\r\nContent-Length: 4\r\n\r\nqt=1"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define TIMED_OUT "HTTP/1.1 504 Gateway Timeout\r\nContent-Length: 0\r\n\r\n"
#define STREAM "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static const struct open_callbacks *look_after(uint64_t ms)
{
	scene_wait_ms(ms);
	return scene_look(SCOPE_CALLBACKS);
}

static const struct open_callback *only_after(uint64_t ms, enum segment stage)
{
	const struct open_callbacks *open = look_after(ms);

	assert_int_equal(open->count, 1);
	assert_int_equal(open->list->stage, stage);
	assert_int_equal(open->count_in[stage], 1);
	return open->list;
}

static void expect_peer(const struct open_callback *open, uint16_t port, enum evidence evidence,
			bool is_behind_others)
{
	char peer[RECORD_ADDRESS_SIZE];

	snprintf(peer, sizeof(peer), "127.0.0.1:%d", port);
	assert_true(open->now.us > 0);
	assert_int_equal(open->now.holdup, HOLDUP_DOWNSTREAM);
	assert_string_equal(open->record.callback.downstream_peer, peer);
	assert_int_equal(open->now.evidence, evidence);
	assert_int_equal(open->now.is_behind_others, is_behind_others);
}

#define assert_ms(us, ms) assert_in_range(us, (ms)*1000 - 100, (ms)*1000 + 100)

static int start(void **state)
{
	scene_start();
	scene_open((struct timeline_options){.edge_is_proxy = true});
	return 0;
}

static int end(void **state)
{
	scene_close();
	return 0;
}

static void callback_keeps_its_id_through_every_stage(void **state)
{
	struct scene_conn edge = scene_arrive(0), upstream, inner;
	char id[RECORD_ID_SIZE];
	int new_count = 0;

#define EXPECT(stage)                                                                              \
	do {                                                                                       \
		const struct open_callback *open = only_after(900, stage);                         \
		assert_string_equal(open->record.callback.id, id);                                 \
		assert_true(open->is_likely);                                                      \
		new_count += open->is_new;                                                         \
	} while (0)
	scene_packet(&edge, NOTICE);
	memcpy(id, only_after(300, SEGMENT_EDGE_BACKLOG)->record.callback.id, sizeof(id));
	scene_accept(&edge, SCENE_PROXY);
	EXPECT(SEGMENT_EDGE_WAIT);
	EXPECT(SEGMENT_EDGE_WAIT);
	assert_int_equal(new_count, 1);
	scene_read(&edge, NOTICE);
	upstream = scene_dial(8080);
	EXPECT(SEGMENT_CONNECT);
	inner = scene_connect(&upstream);
	EXPECT(SEGMENT_PROXY);
	scene_write(&upstream, NOTICE);
	EXPECT(SEGMENT_APP_BACKLOG);
	scene_accept(&inner, APP);
	EXPECT(SEGMENT_APP_WAIT);
	scene_read(&inner, NOTICE);
	EXPECT(SEGMENT_HANDLER);
	assert_ms(only_after(100, SEGMENT_HANDLER)->stage_us, 1000);
	scene_write(&inner, OK);
	scene_read(&upstream, OK);
	EXPECT(SEGMENT_REPLY);
	scene_write(&edge, OK);
	assert_int_equal(look_after(1)->count, 0);
	assert_int_equal(new_count, 1);
	assert_string_equal(scene_record(RECORD_CALLBACK, 0)->callback.id, id);
}

static void next_request_on_a_connection_is_another_callback(void **state)
{
	struct scene_conn edge = receive(APP, NOTICE);

	assert_true(only_after(2500, SEGMENT_HANDLER)->is_new);
	scene_write(&edge, OK);
	assert_int_equal(look_after(5000)->count, 0);
	scene_packet(&edge, NOTICE);

	const struct open_callback *open = only_after(2500, SEGMENT_APP_WAIT);

	assert_true(open->is_new);
	assert_ms(open->record.callback.total_us, 2500);
	assert_string_not_equal(open->record.callback.id,
				scene_record(RECORD_CALLBACK, 0)->callback.id);
}

static void body_that_has_not_all_come_is_an_upload(void **state)
{
	receive(SCENE_PROXY, "POST /webhook HTTP/1.1\r\nContent-Length: 400\r\n\r\nid=1");
	only_after(2500, SEGMENT_UPLOAD);
}

static void upstream_on_another_host_is_remote(void **state)
{
	receive(SCENE_PROXY, NOTICE);
	struct scene_conn upstream = scene_dial(8080);

	scene_note(&upstream, EVENT_ESTABLISHED);
	scene_write(&upstream, NOTICE);
	assert_string_equal(only_after(2500, SEGMENT_REMOTE)->record.callback.hops[1].address,
			    "127.0.0.1:8080");
}

static void proxy_that_rewrites_the_body_is_not_blamed(void **state)
{
	receive(SCENE_PROXY, NOTICE);
	forward(APP, OTHER_NOTICE);
	only_after(2500, SEGMENT_REMOTE);
}

static void health_check_does_not_move_a_held_callback(void **state)
{
	receive(SCENE_PROXY, NOTICE);
	forward(APP, POLL);
	scene_wait_ms(500);
	scene_dial(8081);
	only_after(2500, SEGMENT_PROXY);
}

static void failover_is_followed_to_the_next_connect(void **state)
{
	receive(SCENE_PROXY, NOTICE);
	struct way first = forward(APP, NOTICE);

	scene_wait_ms(1000);
	scene_note(&first.upstream, EVENT_SHUTDOWN);
	assert_ms(only_after(10, SEGMENT_PROXY)->stage_us, 10);
	struct scene_conn second = scene_dial(8081);

	assert_ms(only_after(1000, SEGMENT_CONNECT)->stage_us, 1000);
	scene_note(&second, EVENT_SHUTDOWN);
	scene_dial(8082);
	assert_string_equal(only_after(500, SEGMENT_CONNECT)->record.callback.hops[2].address,
			    "127.0.0.1:8082");
}

static void identical_requests_share_only_what_holds_for_all(void **state)
{
	receive(SCENE_PROXY, NOTICE);
	receive(SCENE_PROXY, NOTICE);
	forward(APP, NOTICE);
	sleep_on_call(APP, DATABASE);
	/* Either may still be in the proxy. */
	assert_int_equal(look_after(500)->count_in[SEGMENT_REMOTE], 2);

	struct way second = forward(0, NOTICE);

	assert_int_equal(look_after(500)->count_in[SEGMENT_REMOTE], 2);
	scene_accept(&second.inner, APP + 1);
	scene_read(&second.inner, NOTICE);
	sleep_on_call(APP + 1, CACHE);

	const struct open_callbacks *open = look_after(500);

	assert_int_equal(open->count_in[SEGMENT_HANDLER], 2);
	assert_int_equal(open->list[0].now.us + open->list[1].now.us, 0);
	assert_string_equal(open->list->record.callback.downstream_peer, "");
	call(APP + 1, APP + 1 + CACHE, CACHE, CALL_HEARS);
	sleep_on_call(APP + 1, DATABASE);
	open = look_after(500);
	for (int i = 0; i < 2; i++) {
		expect_peer(&open->list[i], DATABASE, EVIDENCE_CERTAIN, false);
		assert_int_equal(open->list[i].record.callback.link, LINK_AMBIGUOUS);
		assert_int_equal(open->list[i].record.callback.hop_count, 1);
		assert_ms(open->list[i].stage_us, 1000);
		assert_ms(open->list[i].now.us, 500);
	}
}

static void other_traffic_is_not_open(void **state)
{
	struct scene_conn stream = receive(APP, POLL), idle = receive(APP + 1, NOTICE);
	struct scene_conn posted_stream = receive(APP + 2, FORM), preconnect = scene_arrive(0);
	struct scene_conn check = scene_arrive(0), gone = scene_arrive(0);

	scene_write(&stream, STREAM);
	scene_write(&posted_stream, STREAM);
	scene_write(&idle, OK);
	scene_accept(&preconnect, APP);
	scene_packet(&check, "\r\n");
	scene_packet(&gone, NOTICE);
	scene_note(&gone, EVENT_PEER_FIN);
	receive(APP + 3, POLL);
	receive(APP + 4,
		"POST /cart HTTP/1.1\r\nSec-Fetch-Site: none\r\nContent-Length: 0\r\n\r\n");
	receive(APP + 5, "POST /webhook HTTP/1.1\r\nHost: sl");
	assert_int_equal(look_after(5000)->count, 0);
	assert_int_equal(scene_look(SCOPE_UNRECOGNISED)->count, 0);

	/* A POST is shown until a callback has been recognised, and nothing speaks for it. */
	receive(APP + 6, FORM);
	assert_int_equal(look_after(5000)->count, 0);

	const struct open_callbacks *open = scene_look(SCOPE_UNRECOGNISED);

	assert_int_equal(open->count, 1);
	assert_false(open->list->is_likely);
	open = scene_look(SCOPE_ALL);
	assert_int_equal(open->count, 4);
	assert_int_equal(open->oldest_likely_us_in[SEGMENT_HANDLER], 0);
}

static void answer_is_open_only_while_its_end_would_be_seen(void **state)
{
	struct scene_conn edge = receive(APP, NOTICE);

	scene_write(&edge, STREAM);
	only_after(2500, SEGMENT_HANDLER);
	scene_write(&edge, "4\r\npaid\r\n0\r\n\r\n")->head.flags = 0;
	assert_int_equal(look_after(2500)->count, 0);
}

static void path_flag_leaves_in_what_was_never_read(void **state)
{
	scene_close();
	scene_open((struct timeline_options){.paths = (const char *[]){"/pay", "/orders"},
					     .path_count = 2});
	struct scene_conn unread = scene_arrive(0), stream = receive(APP + 1, POLL);

	scene_packet(&unread, NOTICE);
	scene_write(&stream, STREAM);
	receive(APP, REFUND);
	assert_int_not_equal(only_after(2500, SEGMENT_APP_BACKLOG)->record.callback.is_callback,
			     TRUTH_TRUE);
}

static void wait_is_the_present_call_and_not_the_longest(void **state)
{
	receive(APP, NOTICE);
	sleep_on_call(APP, DATABASE);
	expect_peer(only_after(3000, SEGMENT_HANDLER), DATABASE, EVIDENCE_CERTAIN, false);
	tell_of_sleep(APP, WAIT_IS_OVER, 0);
	call(APP, APP + DATABASE, DATABASE, CALL_HEARS);
	sleep_on_call(APP, CACHE);

	const struct open_callback *open = only_after(400, SEGMENT_HANDLER);

	expect_peer(open, CACHE, EVIDENCE_CERTAIN, false);
	assert_ms(open->now.us, 400);
	tell_of_sleep(APP, WAIT_IS_OVER, 0);
	call(APP, APP + CACHE, CACHE, CALL_HEARS);
	tell_of_sleep(APP, WAIT_ON_OTHER, 0);
	assert_int_equal(only_after(400, SEGMENT_HANDLER)->now.us, 0);
}

static void poll_with_a_timeout_is_one_wait(void **state)
{
	receive(APP, NOTICE);
	sleep_on_call(APP, DATABASE);
	scene_wait_ms(1000);
	tell_of_sleep(APP, WAIT_IS_OVER, 0);
	assert_ms(only_after(1, SEGMENT_HANDLER)->now.us, 1001);
	tell_of_sleep(APP, WAIT_ON_SOCKET, DATABASE);
	assert_ms(only_after(20, SEGMENT_HANDLER)->now.us, 1021);
}

static void loop_with_a_full_pool_names_the_peer_for_all(void **state)
{
	struct scene_conn edges[4];

	for (uint32_t i = 0; i < 4; i++) {
		edges[i] = receive(APP, i < 3 ? NOTICE : REFUND);
		if (i < 2)
			call(APP, 1 + i, DATABASE, CALL_ASKS);
		scene_wait_ms(200);
	}

	const struct open_callbacks *open = look_after(2000);

	expect_peer(&open->list[0], DATABASE, EVIDENCE_INFERRED, false);
	expect_peer(&open->list[1], DATABASE, EVIDENCE_INFERRED, false);
	expect_peer(&open->list[2], DATABASE, EVIDENCE_INFERRED, true);
	assert_int_equal(open->list[3].now.us, 0);

	/* The calls hold their connections after their senders have left. */
	for (int i = 0; i < 2; i++) {
		scene_note(&edges[i], EVENT_PEER_FIN);
		scene_note(&edges[i], EVENT_SHUTDOWN);
	}
	expect_peer(look_after(1000)->list, DATABASE, EVIDENCE_INFERRED, true);

	/* A later request that gets a connection at once shows that the pool is not full. */
	receive(APP, NOTICE);
	call(APP, 3, DATABASE, CALL_ASKS);
	assert_int_equal(look_after(1000)->list->now.us, 0);
}

static void records_that_are_cut_short_keep_the_peer_of_their_pool(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		receive(APP, i < 3 ? NOTICE : REFUND);
		if (i < 2)
			call(APP, 1 + i, DATABASE, CALL_ASKS);
		scene_wait_ms(200);
	}
	scene_wait_ms(2000);
	scene_feed();
	scene_close();
	for (int i = 0; i < 4; i++)
		assert_string_equal(scene_record(RECORD_CALLBACK, i)->callback.downstream_peer,
				    i < 3 ? "127.0.0.1:5432" : "");
}

static void identical_requests_hold_workers_after_their_records(void **state)
{
	receive(SCENE_PROXY, REFUND);
	receive(SCENE_PROXY, REFUND);
	forward(APP, REFUND);
	forward(APP + 1, REFUND);
	receive(SCENE_PROXY, NOTICE);
	forward(0, NOTICE);
	scene_wait_ms(2000);
	scene_feed();
	scene_close();
	assert_string_equal(scene_record(RECORD_CALLBACK, 2)->callback.held_by, "/refund");
}

static void call_that_may_be_another_paths_is_not_named(void **state)
{
	receive(APP, NOTICE);
	receive(APP, POLL);
	call(APP, 1, DATABASE, CALL_ASKS);
	assert_int_equal(only_after(2500, SEGMENT_HANDLER)->now.us, 0);
}

static void handler_that_the_proxy_gave_up_on_explains_the_queue(void **state)
{
	struct scene_conn edge = receive(SCENE_PROXY, NOTICE);
	struct way way = forward(APP, NOTICE);

	sleep_on_call(APP, DATABASE);
	scene_wait_ms(3000);
	scene_note(&way.upstream, EVENT_SHUTDOWN);
	scene_note(&way.inner, EVENT_PEER_FIN);
	scene_write(&edge, TIMED_OUT);
	assert_int_equal(look_after(1000)->count, 0);
	assert_int_equal(scene_record(RECORD_CALLBACK, 0)->callback.status, 504);

	receive(SCENE_PROXY, OTHER_NOTICE);
	forward(0, OTHER_NOTICE);

	const struct open_callback *open = only_after(2500, SEGMENT_APP_BACKLOG);

	expect_peer(open, DATABASE, EVIDENCE_INFERRED, true);
	assert_string_equal(open->record.callback.held_by, "/pay");
	assert_ms(open->now.us, 2500);
}

static void crowd_leaves_room_for_each_channel_and_for_the_new(void **state)
{
	int64_t unlisted = 0, new_count = 0, refunds = 0;

	for (int i = 0; i < 250; i++) {
		receive(APP, i == 230 ? REFUND : NOTICE);
		if (i == 239)
			assert_int_equal(look_after(2500)->newly_overdue, 240);
	}

	const struct open_callbacks *open = look_after(2500);

	assert_int_equal(open->overdue, 250);
	assert_int_equal(open->newly_overdue, 10);
	assert_int_equal(open->listed, OPEN_LISTED_MAX);
	assert_int_equal(open->list->record.callback.total_us, open->oldest_us);
	assert_int_equal(open->oldest_likely_us_in[SEGMENT_HANDLER], open->oldest_us);
	for (const struct open_callback *each = open->list; each < open->list + open->listed;
	     each++) {
		assert_true(each == open->list ||
			    each->record.callback.total_us <= each[-1].record.callback.total_us);
		unlisted += each->unlisted;
		new_count += each->is_new;
		refunds += !strcmp(each->record.callback.path, "/refund");
	}
	assert_int_equal(open->list->unlisted_overdue, 250 - OPEN_LISTED_MAX);
	assert_int_equal(unlisted, 250 - OPEN_LISTED_MAX);
	assert_int_equal(new_count, 10);
	assert_int_equal(refunds, 1);
}

/* Seeded traffic: callbacks go step by step through a proxy to threads and to an event loop. */
#define ACTORS 8
#define STEPS 500

static struct actor {
	struct scene_conn edge;
	struct way way;
	const char *text;
	uint32_t pid;
	uint16_t peer; /* of its open call */
	enum step {
		IDLE,
		QUEUED,
		READ,
		DIALED,
		SENT,
		HANDLED,
		ANSWERED
	} step;
	bool has_left;
} actors[ACTORS];

static void give_up(struct actor *actor)
{
	scene_note(&actor->edge, EVENT_PEER_FIN);
	scene_note(&actor->way.upstream, EVENT_SHUTDOWN);
	scene_note(&actor->edge, EVENT_SHUTDOWN);
	scene_note(&actor->way.inner, EVENT_PEER_FIN);
	actor->has_left = true;
}

/* Returns whether it has answered. */
static bool handle(struct actor *actor, long chance)
{
	uint32_t socket = 1 + (actor - actors);

	if (chance % 8 == 0 && !actor->has_left) {
		give_up(actor);
	} else if (actor->peer) {
		tell_of_sleep(actor->pid, WAIT_IS_OVER, 0);
		call(actor->pid, socket, actor->peer, CALL_HEARS);
		actor->peer = 0;
	} else if (chance % 8 < 4) {
		scene_write(&actor->way.inner, OK);
		return true;
	}
	return false;
}

static void begin_handler(struct actor *actor, long chance)
{
	scene_accept(&actor->way.inner, actor->pid);
	scene_read(&actor->way.inner, actor->text);
	actor->peer = (uint16_t[]){0, DATABASE, DATABASE, CACHE}[chance % 4];
	if (!actor->peer)
		return;
	call(actor->pid, 1 + (actor - actors), actor->peer, CALL_ASKS);
	tell_of_sleep(actor->pid, WAIT_ON_SOCKET, actor->peer)->is_in_loop = actor->pid == APP;
}

static void act(struct actor *actor, long chance)
{
	if (actor->step == IDLE) {
		*actor = (struct actor){
			.edge = scene_arrive(0),
			.text = (const char *[]){NOTICE, NOTICE, OTHER_NOTICE, REFUND}[chance % 4],
			.pid = APP + (actor - actors < ACTORS / 2 ? 0 : actor - actors)};
		scene_packet(&actor->edge, actor->text);
	} else if (actor->step == QUEUED) {
		scene_accept(&actor->edge, SCENE_PROXY);
		scene_read(&actor->edge, actor->text);
	} else if (actor->step == READ) {
		actor->way.upstream = scene_dial(8080);
	} else if (actor->step == DIALED) {
		actor->way.inner = scene_connect(&actor->way.upstream);
		scene_write(&actor->way.upstream, actor->text);
	} else if (actor->step == SENT) {
		begin_handler(actor, chance);
	} else if (actor->step == HANDLED && !handle(actor, chance)) {
		return;
	}
	if (actor->step == HANDLED && !actor->has_left) {
		scene_read(&actor->way.upstream, OK);
		scene_write(&actor->edge, OK);
	}
	actor->step = (actor->step + 1) % ANSWERED;
}

/* Returns whether it names a peer. What is said of a callback that has reached the app is true. */
static bool check_against_truth(const struct open_callback *open)
{
	const struct callback *callback = &open->record.callback;
	long id = strtol(strchr(callback->peer, ':') + 1, NULL, 10) - 40000;
	const struct actor *actor = actors;

	while ((long)actor->edge.id != id)
		assert_true(++actor < actors + ACTORS);
	assert_true(actor->step != IDLE && !actor->has_left);
	assert_int_equal(open->stage == SEGMENT_EDGE_BACKLOG, actor->step == QUEUED);
	if (open->stage == SEGMENT_APP_BACKLOG)
		assert_int_equal(actor->step, SENT);
	if (open->stage == SEGMENT_HANDLER)
		assert_int_equal(actor->step, HANDLED);
	if (actor->step >= SENT)
		assert_true(open->stage >= SEGMENT_REMOTE);
	if (open->stage != SEGMENT_HANDLER || !open->now.us || open->now.is_behind_others)
		return false;
	if (open->now.evidence == EVIDENCE_CERTAIN)
		expect_peer(open, actor->peer, EVIDENCE_CERTAIN, false);
	return true;
}

/* Returns how often a look named a peer. */
static int play_traffic(unsigned short seed, bool takes_looks)
{
	unsigned short state[3] = {seed, 2, 3};
	int named = 0;

	memset(actors, 0, sizeof(actors));
	start(NULL);
	for (int step = 0; step < STEPS; step++) {
		struct actor *actor = &actors[nrand48(state) % ACTORS];

		act(actor, nrand48(state));
		scene.now_us += nrand48(state) % 4 ? 300 : 150000;
		/* Both runs let the same time pass. */
		scene_horizon();
		if (!takes_looks)
			continue;

		const struct open_callbacks *open = scene_look(SCOPE_CALLBACKS);

		for (size_t i = 0; i < open->listed; i++)
			named += check_against_truth(&open->list[i]);
	}
	end(NULL);
	return named;
}

static void looks_are_true_and_change_no_record(void **state)
{
	static struct record unlooked[SCENE_RECORDS_MAX];
	int named = 0, inferred = 0;

	for (unsigned short seed = 1; seed <= 12; seed++) {
		play_traffic(seed, false);

		size_t count = scene.record_count;

		memcpy(unlooked, scene.records, count * sizeof(*unlooked));
		named += play_traffic(seed, true);
		assert_int_equal(scene.record_count, count);
		for (size_t i = 0; i < count; i++) {
			static char lines[2][RECORD_JSON_MAX + 1];

			lines[0][record_to_json(&unlooked[i], lines[0])] = '\0';
			lines[1][record_to_json(&scene.records[i], lines[1])] = '\0';
			assert_string_equal(lines[1], lines[0]);
			inferred += strstr(lines[0], "\"inferred\"") != NULL;
		}
	}
	assert_true(named > 500 && inferred > 50);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(callback_keeps_its_id_through_every_stage),
		TEST(next_request_on_a_connection_is_another_callback),
		TEST(body_that_has_not_all_come_is_an_upload),
		TEST(upstream_on_another_host_is_remote),
		TEST(proxy_that_rewrites_the_body_is_not_blamed),
		TEST(health_check_does_not_move_a_held_callback),
		TEST(failover_is_followed_to_the_next_connect),
		TEST(identical_requests_share_only_what_holds_for_all),
		TEST(other_traffic_is_not_open),
		TEST(answer_is_open_only_while_its_end_would_be_seen),
		TEST(path_flag_leaves_in_what_was_never_read),
		TEST(wait_is_the_present_call_and_not_the_longest),
		TEST(poll_with_a_timeout_is_one_wait),
		TEST(loop_with_a_full_pool_names_the_peer_for_all),
		TEST(call_that_may_be_another_paths_is_not_named),
		TEST(handler_that_the_proxy_gave_up_on_explains_the_queue),
		TEST(crowd_leaves_room_for_each_channel_and_for_the_new),
		cmocka_unit_test_setup(records_that_are_cut_short_keep_the_peer_of_their_pool,
				       start),
		cmocka_unit_test_setup(identical_requests_hold_workers_after_their_records, start),
		cmocka_unit_test(looks_are_true_and_change_no_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
