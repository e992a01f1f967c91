/* The running verdict, on simulated time. */
#include "diagnose/overdue.h"
#include "diagnose/running.h"
#include "diagnosed.h"

#define MINUTE (60 * S)
#define DATABASE "10.0.0.7:5432"

static struct running *running;
static struct running_verdict latest;
static struct open_callback list[OPEN_LISTED_MAX];
static struct open_callbacks open_now;
static struct earlier_requests earlier;
static int64_t now;
static int64_t look_gap; /* tests of long periods look less often, to be quick */
static char told[1024];	 /* each new verdict, in order */

static int begin_trace(enum scope scope)
{
	running_free(running);
	start(NULL);
	diagnosis_set_scope(diagnosis, scope);
	now = START;
	look_gap = 500 * MS;
	running = running_new(diagnosis, now, now);
	open_now = (struct open_callbacks){.list = list};
	earlier.count = 0;
	told[0] = '\0';
	memset(seed, 0, sizeof(seed));
	return 0;
}

static int set_up(__attribute__((unused)) void **state)
{
	return begin_trace(SCOPE_CALLBACKS);
}

static void feed(void)
{
	add();
	running_add(running, &record);
}

static const struct finding *first(void)
{
	return latest.verdict->findings;
}

static void look(void)
{
	open_now.at = now += look_gap;
	for (size_t i = 0; i < open_now.listed; i++) {
		list[i].record.callback.total_us += look_gap;
		list[i].record.callback.segment_us[list[i].stage] += look_gap;
		if (*list[i].record.callback.downstream_peer)
			list[i].record.callback.downstream_us += look_gap;
	}
	latest = running_look(running, &open_now, &earlier, now);
	if (latest.is_new)
		snprintf(told + strlen(told), sizeof(told) - strlen(told), "%s%s", *told ? " " : "",
			 cause_name(first()->cause));
}

/* Lets time pass, with a callback every `gap`. The statement may use `i` and `c`. */
#define PASS(duration, gap, ...)                                                                   \
	for (int64_t end = now + (duration), due = now, i = 0; now < end; look())                  \
		for (; due < now + look_gap; due += (gap), i++) {                                  \
			good("a", due);                                                            \
			__VA_ARGS__;                                                               \
			feed();                                                                    \
		}

static void idle(int64_t duration)
{
	for (int64_t end = now + duration; now < end;)
		look();
}

static void wait_for_peer(const char *peer, int64_t us)
{
	SET(c->downstream_peer, peer);
	c->downstream_us = c->segment_us[SEGMENT_HANDLER] = c->total_us = us;
}

/* `peer` may be "". */
static void hang(int count, enum segment stage, const char *peer)
{
	for (int i = 0; i < count; i++) {
		good("a", now);
		wait_for_peer(peer, 0);
		c->segment_us[stage] = 0;
		c->outcome = OUTCOME_UNFINISHED;
		c->acked = TRUTH_NULL;
		c->answered_by = ANSWERED_BY_NULL;
		c->status = c->replied_at = c->handled_at = NUMBER_NULL;
		list[open_now.listed++] =
			(struct open_callback){.record = record, .stage = stage, .is_likely = true};
		open_now.count++;
	}
}

static void release(void)
{
	while (open_now.listed) {
		record = list[--open_now.listed].record;
		c->outcome = OUTCOME_ANSWERED;
		c->status = 200;
		feed();
	}
	open_now.count = 0;
}

static void browse(const char *method, const char *path)
{
	SET(c->method, method);
	SET(c->path, path);
	c->provider[0] = c->event_id[0] = '\0';
	c->sent_at = c->paid_at = NUMBER_NULL;
	c->is_callback = TRUTH_FALSE;
}

static void drop_connections(enum connection_outcome outcome, const char *peer, int64_t count)
{
	begin(RECORD_CONNECTION, "a");
	record.connection.at = now;
	record.connection.outcome = outcome;
	record.connection.count = count;
	SET(record.connection.peer, peer);
	feed();
}

static void miss(enum unseen_reason reason, int64_t count)
{
	begin(RECORD_UNSEEN, "a");
	record.unseen.at = now;
	record.unseen.reason = reason;
	record.unseen.count = count;
	feed();
}

#define assert_told(names) assert_string_equal(told, names)
#define assert_now(name) assert_string_equal(cause_name(first()->cause), name)
#define FAIL fail_with(500, ANSWERED_BY_APP)

TEST(a_hang_after_long_health_is_named_at_once_and_ends)
{
	PASS(3 * MINUTE, 50 * MS, );
	hang(5, SEGMENT_HANDLER, DATABASE);
	PASS(2 * S, 50 * MS, );
	assert_told("healthy handler_downstream");
	assert_says(latest.peer, DATABASE);
	assert_says(first()->evidence, "5 overdue");
	PASS(2 * MINUTE, 50 * MS, );
	assert_silent_on(latest.verdict->meaning, "last seen");
	release();
	PASS(15 * S, 50 * MS, );
	assert_says(latest.verdict->meaning, "last seen");
	PASS(10 * S, 50 * MS, );
	assert_now("healthy");
	PASS(2 * MINUTE, 50 * MS, );
	assert_told("healthy handler_downstream healthy");
}

TEST(one_hang_among_many_is_overdue_until_more_join_it)
{
	PASS(MINUTE, 100 * MS, );
	hang(1, SEGMENT_HANDLER, DATABASE);
	PASS(MINUTE, 100 * MS, );
	assert_told("healthy overdue");
	assert_says(latest.peer, DATABASE);
	hang(2, SEGMENT_HANDLER, DATABASE);
	PASS(2 * S, 100 * MS, );
	assert_told("healthy overdue handler_downstream");
}

TEST(the_only_callback_hangs)
{
	hang(1, SEGMENT_HANDLER, DATABASE);
	idle(2 * S);
	assert_told("handler_downstream");
	assert_int_equal(first()->confidence, CONFIDENCE_LOW);
}

TEST(a_hang_from_before_the_trace_is_not_health)
{
	earlier = (struct earlier_requests){5, 7 * S, EVIDENCE_NULL, "gunicorn", DATABASE};
	PASS(5 * S, S, );
	assert_told("healthy");
	earlier.evidence = EVIDENCE_CERTAIN;
	PASS(MINUTE, S, );
	assert_string_equal(latest.peer, DATABASE);
	assert_string_equal(causes(), "healthy");
	overdue_recall_earlier(&earlier, &verdict);
	assert_int_equal(WORST.confidence, CONFIDENCE_LOW);
	assert_says(WORST.evidence, "5 requests that gunicorn had read");
	earlier.count = 0;
	PASS(25 * S, S, );
	assert_told("healthy overdue healthy");
}

TEST(a_hang_from_before_the_trace_explains_a_queue)
{
	earlier = (struct earlier_requests){4, 7 * S, EVIDENCE_CERTAIN, "gunicorn", DATABASE};
	hang(5, SEGMENT_APP_WAIT, "");
	idle(3 * S);
	assert_told("overdue app_queue");
	assert_string_equal(latest.peer, DATABASE);
	release();
	assert_string_equal(causes(), "app_queue");
	overdue_recall_earlier(&earlier, &verdict);
	assert_says(WORST.evidence, DATABASE);
	assert_says(WORST.next, "Start with the service");
}

TEST(a_hang_replaces_an_older_fault_at_once)
{
	PASS(MINUTE, 100 * MS, FAIL);
	hang(5, SEGMENT_HANDLER, DATABASE);
	PASS(2 * S, 100 * MS, FAIL);
	assert_told("not_acked handler_downstream");
	release();
	PASS(MINUTE, 100 * MS, FAIL);
	assert_told("not_acked handler_downstream not_acked");
}

TEST(a_queue_does_not_replace_the_handler_that_makes_it)
{
	hang(4, SEGMENT_HANDLER, DATABASE);
	idle(3 * S);
	hang(100, SEGMENT_APP_BACKLOG, "");
	idle(MINUTE);
	assert_told("handler_downstream");
	assert_non_null(verdict_find(latest.verdict, CAUSE_APP_QUEUE));
}

TEST(the_records_of_a_hang_that_has_ended_are_no_new_fault)
{
	PASS(MINUTE, S, );
	hang(12, SEGMENT_HANDLER, DATABASE);
	idle(10 * S);
	for (size_t i = 0; i < open_now.listed; i++) {
		list[i].record.callback.downstream_peer[0] = '\0';
		list[i].record.callback.downstream_us = NUMBER_NULL;
	}
	release();
	PASS(25 * S, S, );
	assert_told("healthy handler_downstream healthy");
}

TEST(a_hang_with_a_peer_replaces_a_queue_at_once)
{
	hang(10, SEGMENT_APP_BACKLOG, "");
	idle(10 * S);
	hang(5, SEGMENT_HANDLER, DATABASE);
	idle(2 * S);
	assert_told("app_queue handler_downstream");
}

TEST(a_wait_in_the_proxy_is_not_named_until_it_ends)
{
	hang(8, SEGMENT_PROXY, "");
	idle(3 * S);
	assert_told("overdue");
	release();
	idle(2 * S);
	assert_told("overdue proxy_holding");
}

TEST(an_unexplained_wait_in_the_app_may_be_its_queue)
{
	hang(8, SEGMENT_HANDLER, "");
	idle(3 * S);
	assert_told("overdue");
	assert_says(first()->evidence, "A wait for one of the app's threads looks the same.");
	release();
	idle(2 * S);
	assert_told("overdue handler_slow");
}

TEST(another_peer_is_news)
{
	PASS(MINUTE, S, wait_for_peer(DATABASE, S));
	PASS(2 * MINUTE, S, wait_for_peer("10.0.0.9:6379", S));
	assert_told("handler_downstream handler_downstream");
	assert_says(latest.peer, "6379");
}

TEST(a_late_retry_that_hangs_does_not_blame_the_provider)
{
	hang(5, SEGMENT_HANDLER, DATABASE);
	for (size_t i = 0; i < open_now.listed; i++)
		list[i].record.callback.sent_at -= 10 * MINUTE;
	idle(3 * S);
	assert_told("handler_downstream");
	assert_int_equal(latest.verdict->finding_count, 1);
}

TEST(failures_after_long_health_show_in_seconds)
{
	PASS(10 * MINUTE, 100 * MS, );
	PASS(5 * S, 100 * MS, FAIL);
	assert_told("healthy not_acked");
	assert_true(latest.from_at >= now - 62 * S);
	assert_string_equal(causes(), "healthy");
}

TEST(rare_symptoms_raise_nothing_in_hours)
{
	look_gap = 5 * S;
	PASS(5 * MINUTE, 2 * S, );
	PASS(2 * HOUR, 2 * S, if (up_to(100) < 2) slow(SEGMENT_HANDLER, 2 * S);
	     else if (!up_to(100)) FAIL);
	assert_told("healthy");
}

TEST(a_share_near_the_limit_does_not_flap)
{
	look_gap = 5 * S;
	PASS(30 * MINUTE, 200 * MS, if (up_to(1000) < 55) FAIL);
	assert_in_range(strlen(told), strlen("not_acked"), 5 * strlen("healthy not_acked "));
}

TEST(a_fault_that_keeps_returning_is_held_longer)
{
	for (int round = 0; round < 20; round++) {
		PASS(40 * S, 200 * MS, );
		hang(1, SEGMENT_HANDLER, "");
		PASS(3 * S, 200 * MS, );
		assert_now("overdue");
		release();
	}
	assert_told("healthy overdue healthy overdue healthy overdue");
}

TEST(two_faults_do_not_take_turns)
{
	look_gap = 5 * S;
	for (int round = 0; round < 10; round++) {
		PASS(30 * S, 200 * MS, slow(i % 8 ? SEGMENT_PROXY : SEGMENT_EDGE_WAIT, S));
		PASS(30 * S, 200 * MS, slow(i % 8 ? SEGMENT_EDGE_WAIT : SEGMENT_PROXY, S));
	}
	assert_told("proxy_holding edge_stalled");
}

TEST(a_quiet_port_keeps_its_verdict_between_callbacks)
{
	look_gap = 5 * S;
	PASS(30 * MINUTE, 3 * MINUTE, );
	assert_told("healthy");
	PASS(30 * MINUTE, 3 * MINUTE, FAIL);
	assert_told("healthy not_acked");
	PASS(30 * S, 3 * MINUTE, );
	assert_told("healthy not_acked healthy");
	idle(20 * MINUTE);
	assert_now("no_traffic");
}

TEST(a_quiet_channel_is_judged_beside_a_busy_one)
{
	PASS(
		10 * MINUTE, 250 * MS, if (i % 480 == 100) {
			SET(c->path, "/alipay");
			FAIL;
		});
	assert_told("healthy not_acked");
}

TEST(a_busy_port_that_falls_silent_is_not_healthy_for_long)
{
	PASS(2 * MINUTE, 100 * MS, );
	idle(91 * S);
	assert_told("healthy no_traffic");
}

TEST(the_first_moments_raise_nothing)
{
	miss(UNSEEN_TLS_OLDER, 3);
	idle(5 * S);
	assert_told("");
	assert_says(latest.verdict->meaning, "too little");
	PASS(10 * S, 10 * S, slow(SEGMENT_HANDLER, 400 * MS));
	PASS(MINUTE, S, );
	assert_silent_on(told, "handler");
	assert_now("healthy");
}

TEST(a_port_that_cannot_be_read_stays_so)
{
	miss(UNSEEN_TLS_UNREADABLE, NUMBER_NULL);
	idle(9 * S);
	assert_told("");
	idle(5 * MINUTE);
	assert_told("cannot_see");
}

TEST(a_shop_with_no_callback_yet_raises_nothing)
{
	begin_trace(SCOPE_UNRECOGNISED);
	miss(UNSEEN_TLS_OLDER, 3);
	hang(5, SEGMENT_HANDLER, DATABASE);
	for (size_t i = 0; i < open_now.listed; i++) {
		record = list[i].record;
		browse("GET", "/poll");
		list[i] = (struct open_callback){.record = record, .stage = SEGMENT_HANDLER};
	}
	PASS(2 * MINUTE, 200 * MS, browse(i % 2 ? "POST" : "GET", "/checkout");
	     slow(SEGMENT_HANDLER, S));
	miss(UNSEEN_NOT_HTTP, 1);
	idle(3 * MINUTE);
	assert_told("");
	PASS(10 * S, S, browse("POST", "/webhooks/x"); fail_with(403, ANSWERED_BY_EDGE));
	assert_now("edge_rejects");
}

TEST(failed_connections_outlast_the_first_callback)
{
	begin_trace(SCOPE_UNRECOGNISED);

	struct diagnosis *of_all = diagnosis;

	drop_connections(CONNECTION_FIREWALL_DROP, "192.0.2.1:40000", 8);
	diagnosis = NULL;
	start(NULL);
	add();
	running_follow(running, diagnosis);
	diagnosis_free(of_all);
	PASS(3 * S, S, );
	assert_told("firewall_drop");
}

TEST(retries_of_old_failures_do_not_blame_the_provider)
{
	PASS(10 * S, S, snprintf(c->event_id, sizeof(c->event_id), "e%d", (int)i); FAIL);
	PASS(5 * MINUTE, S, );
	PASS(10 * S, S, snprintf(c->event_id, sizeof(c->event_id), "e%d", (int)i);
	     shift_clock(310 * S));
	PASS(2 * MINUTE, S, );
	assert_silent_on(told, "provider_late");
}

TEST(retries_of_dropped_connections_do_not_blame_the_provider)
{
	look_gap = 5 * S;
	PASS(10 * S, S, );
	drop_connections(CONNECTION_FIREWALL_DROP, "192.0.2.1:40000", 30);
	PASS(5 * MINUTE, S, );
	PASS(20 * S, S, shift_clock(300 * S));
	assert_told("healthy firewall_drop healthy");
	PASS(30 * MINUTE, S, );
	PASS(20 * S, S, shift_clock(300 * S));
	assert_now("provider_late");
}

TEST(repeats_and_marks_are_linked_to_callbacks_before_the_window)
{
	int first_serial = serial + 1;

	PASS(5 * MINUTE, S, snprintf(c->event_id, sizeof(c->event_id), "e%d", (int)i));
	PASS(10 * S, S, snprintf(c->event_id, sizeof(c->event_id), "e%d", (int)i));
	assert_told("healthy duplicates");
	PASS(MINUTE, S, );
	for (int i = 0; i < 20; i++) {
		begin(RECORD_MARK, "a");
		record.mark =
			(struct mark){.name = MARK_HANDLED, .at = now, .by = HANDLED_BY_PROBE};
		snprintf(record.mark.callback_id, RECORD_ID_SIZE, "r%d", first_serial + i);
		feed();
	}
	idle(2 * S);
	assert_told("healthy duplicates healthy async_backlog");
}

TEST(a_wrong_clock_stays_until_it_is_corrected)
{
	add_clock("a", CLOCK_STATE_DRIFTED, 3 * S, NUMBER_NULL);
	running_add(running, &record);
	PASS(5 * MINUTE, S, );
	assert_told("clock_drift");
	add_clock("a", CLOCK_STATE_OK, MS, NUMBER_NULL);
	running_add(running, &record);
	PASS(25 * S, S, );
	assert_told("clock_drift healthy");
}

static void end_trace(void)
{
	for (size_t i = 0; i < open_now.listed; i++)
		diagnosis_add(diagnosis, &list[i].record);
}

TEST(the_final_verdict_names_a_hang_that_lasts_to_the_end)
{
	PASS(MINUTE, 50 * MS, );
	hang(5, SEGMENT_HANDLER, DATABASE);
	idle(7 * S);
	end_trace();
	assert_string_equal(causes(), "handler_downstream");
	assert_says(WORST.evidence, DATABASE);
}

TEST(the_final_verdict_mentions_a_lone_hang)
{
	PASS(MINUTE, 50 * MS, );
	hang(1, SEGMENT_HANDLER, DATABASE);
	idle(7 * S);
	hang(5, SEGMENT_HANDLER, DATABASE);
	idle(S);
	end_trace();
	assert_string_equal(causes(), "healthy");
	assert_says(verdict.meaning, "1 callback had long been waiting");
}

static int tear_down(__attribute__((unused)) void **state)
{
	running_free(running);
	diagnosis_free(diagnosis);
	return 0;
}

#define RUN(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RUN(a_hang_after_long_health_is_named_at_once_and_ends),
		RUN(one_hang_among_many_is_overdue_until_more_join_it),
		RUN(the_only_callback_hangs),
		RUN(a_hang_from_before_the_trace_is_not_health),
		RUN(a_hang_from_before_the_trace_explains_a_queue),
		RUN(a_hang_replaces_an_older_fault_at_once),
		RUN(a_queue_does_not_replace_the_handler_that_makes_it),
		RUN(the_records_of_a_hang_that_has_ended_are_no_new_fault),
		RUN(a_hang_with_a_peer_replaces_a_queue_at_once),
		RUN(a_wait_in_the_proxy_is_not_named_until_it_ends),
		RUN(another_peer_is_news),
		RUN(a_late_retry_that_hangs_does_not_blame_the_provider),
		RUN(failures_after_long_health_show_in_seconds),
		RUN(rare_symptoms_raise_nothing_in_hours),
		RUN(a_share_near_the_limit_does_not_flap),
		RUN(a_fault_that_keeps_returning_is_held_longer),
		RUN(two_faults_do_not_take_turns),
		RUN(a_quiet_port_keeps_its_verdict_between_callbacks),
		RUN(a_quiet_channel_is_judged_beside_a_busy_one),
		RUN(a_busy_port_that_falls_silent_is_not_healthy_for_long),
		RUN(the_first_moments_raise_nothing),
		RUN(a_port_that_cannot_be_read_stays_so),
		RUN(a_shop_with_no_callback_yet_raises_nothing),
		RUN(failed_connections_outlast_the_first_callback),
		RUN(retries_of_old_failures_do_not_blame_the_provider),
		RUN(retries_of_dropped_connections_do_not_blame_the_provider),
		RUN(repeats_and_marks_are_linked_to_callbacks_before_the_window),
		RUN(a_wrong_clock_stays_until_it_is_corrected),
		RUN(the_final_verdict_names_a_hang_that_lasts_to_the_end),
		RUN(the_final_verdict_mentions_a_lone_hang),
	};

	return cmocka_run_group_tests(tests, NULL, tear_down);
}
