/* What a diagnosis makes of the calls, children, queues and stalls inside an app. */
#include "tests/unit/diagnosed.h"

static void split(int64_t cpu_ms, int64_t runqueue_ms, int64_t downstream_ms, int64_t blocked_ms)
{
	c->handler_us[HANDLER_CPU] = cpu_ms * MS;
	c->handler_us[HANDLER_RUNQUEUE] = runqueue_ms * MS;
	c->handler_us[HANDLER_DOWNSTREAM] = downstream_ms * MS;
	c->handler_us[HANDLER_BLOCKED] = blocked_ms * MS;
	slow(SEGMENT_HANDLER, (cpu_ms + runqueue_ms + downstream_ms + blocked_ms) * MS);
}

static void call(enum evidence evidence, enum service service, int64_t ms)
{
	SET(c->downstream_peer, "10.0.0.7:5432");
	c->downstream_us = ms * MS;
	c->downstream_calls = 1;
	c->downstream_evidence = evidence;
	c->downstream_service = service;
	c->downstream_result = CALL_RESULT_ANSWERED;
}

static void query(int64_t ms)
{
	call(EVIDENCE_INFERRED, SERVICE_POSTGRESQL, ms);
}

static void pause_for(enum pause by, int64_t ms)
{
	c->paused_by = by;
	c->paused_us = ms * MS;
}

static void answered_by_app(void)
{
	hop_init(&c->hops[0]);
	c->hops[0].role = ROLE_APP;
	c->hops[0].result = HOP_ANSWERED;
	c->hop_count = 1;
}

TEST(an_inferred_call_is_named_with_its_doubt)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS), query(600),
	     SET(c->downstream_process, "postgres"));
	EXPECT("handler_downstream");
	assert_says(WORST.evidence, "PostgreSQL (postgres), port 5432 at 10.0.0.7:5432");
	assert_says(WORST.evidence, "inferred");
	assert_says(WORST.next, "pg_stat_activity");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);

	SEND("a", 40, split(5, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_POSTGRESQL, 600));
	EXPECT("handler_downstream");
	assert_says(WORST.evidence, "seen to be its own");
	assert_silent_on(WORST.evidence, "inferred");
	assert_int_equal(WORST.confidence, CONFIDENCE_HIGH);
}

TEST(a_thread_asleep_while_another_makes_its_call_is_not_blocked)
{
	SEND("a", 40, split(5, 0, 0, 605), query(600));
	EXPECT("handler_downstream");
	SEND("a", 40, split(600, 0, 0, 5), query(590));
	EXPECT("handler_cpu");
}

TEST(a_quick_call_does_not_explain_a_slow_handler)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS), query(100));
	EXPECT("handler_slow");
	assert_silent_on(WORST.evidence, "5432");
}

TEST(calls_that_explain_few_slow_handlers_are_chance)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS); if (i % 4 == 0) query(500));
	EXPECT("handler_slow");
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS); if (i % 4) query(600));
	EXPECT("handler_downstream");
	assert_int_equal(WORST.callbacks, 40);
	/* Another path's timer is no evidence against this path's database. */
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS); if (i % 4) SET(c->path, "/refund");
	     else query(600));
	EXPECT("handler_slow handler_downstream");
}

TEST(with_a_baseline_the_usual_call_is_not_blamed)
{
	struct baseline *baseline = baseline_new();

	for (int i = 0; i < 100; i++) {
		good("a", START - HOUR + i * S);
		slow(SEGMENT_HANDLER, 610 * MS);
		query(600);
		baseline_add(baseline, &record);
	}
	diagnosis_set_baseline(diagnosis, baseline);
	SEND("a", 40, slow(SEGMENT_HANDLER, 1110 * MS), query(600));
	EXPECT("handler_slow");
	baseline_free(baseline);
}

TEST(the_advice_fits_the_call)
{
	SEND("a", 40, split(1, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_SELF, 600));
	EXPECT("handler_downstream");
	assert_says(WORST.evidence, "calls itself");
	assert_silent_on(WORST.next, "Look at that service");

	SEND("a", 40, split(1, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_DNS, 600),
	     c->downstream_result = CALL_RESULT_UNANSWERED);
	EXPECT("handler_downstream");
	assert_says(WORST.evidence, "DNS query got no answer");

	SEND("a", 40, split(1, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_MYSQL, 600),
	     c->downstream_calls = 300);
	EXPECT("handler_downstream");
	assert_says(WORST.next, "make fewer");

	SEND("a", 40, split(1, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_HTTPS, 600),
	     c->downstream_result = CALL_RESULT_UNANSWERED, answered_by_app());
	EXPECT("handler_downstream");
	assert_says(WORST.evidence, "gave up on a call");

	SEND("a", 40, split(1, 0, 600, 0), call(EVIDENCE_CERTAIN, SERVICE_HTTPS, 600),
	     c->downstream_result = CALL_RESULT_UNANSWERED, answered_by_app(),
	     c->hops[0].result = HOP_ABANDONED);
	EXPECT("handler_downstream");
	assert_silent_on(WORST.evidence, "gave up on a call");
}

TEST(a_child_is_named)
{
	SEND("a", 40, split(5, 0, 0, 600), c->child_us = 595 * MS,
	     SET(c->child_process, "wkhtmltopdf"));
	EXPECT("handler_blocked");
	assert_says(WORST.evidence, "The child process was wkhtmltopdf");
	assert_silent_on(WORST.next, "mutex");
}

TEST(a_pause_takes_the_queue_and_the_handler)
{
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, 400 * MS), slow(SEGMENT_APP_WAIT, 300 * MS),
	     split(5, 0, 0, 500), pause_for(PAUSE_RUNTIME, 1190));
	EXPECT("app_paused");
	assert_says(WORST.evidence, "40 of 40");
	assert_says(WORST.evidence, "garbage collection");
	assert_silent_on(WORST.next, "workers");
	assert_int_equal(WORST.delay_us, 40 * 1190 * MS);
}

TEST(a_stall_leaves_what_it_does_not_explain)
{
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, 900 * MS), pause_for(PAUSE_SIGNAL, 30));
	EXPECT("app_queue");
	SEND("a", 40, split(500, 0, 0, 600), pause_for(PAUSE_SIGNAL, 600));
	EXPECT("app_paused handler_cpu");
	SEND("a", 40, slow(SEGMENT_HANDLER, 1500 * MS), query(800), c->held_us = 700 * MS);
	EXPECT("handler_downstream app_queue");
}

TEST(a_stall_during_a_slower_call_costs_nothing)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 610 * MS), query(600), c->held_us = 400 * MS,
	     c->throttled_us = 500 * MS, pause_for(PAUSE_RUNTIME, 400));
	EXPECT("handler_downstream");
}

TEST(a_stall_in_a_quick_segment_does_not_explain_a_slow_one)
{
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, 200 * MS), slow(SEGMENT_HANDLER, 380 * MS),
	     pause_for(PAUSE_FREEZER, 200));
	EXPECT("handler_slow");
}

TEST(what_follows_from_a_pause_is_charged_to_it)
{
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, 900 * MS); if (i % 4) pause_for(PAUSE_SIGNAL, 890));
	add_connections(CONNECTION_BACKLOG_OVERFLOW, 20);
	EXPECT("app_paused");
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, 900 * MS); if (i % 4) pause_for(PAUSE_SIGNAL, 890);
	     else SET(c->held_by, "/export"));
	EXPECT("app_paused app_queue");
}

TEST(throttling_starves_any_runtime)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 3 * S), c->throttled_us = 2700 * MS);
	EXPECT("handler_starved");
	assert_says(WORST.evidence, "throttled");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	SEND("a", 40, slow(SEGMENT_APP_WAIT, 2 * S), slow(SEGMENT_HANDLER, 600 * MS),
	     c->throttled_us = 2300 * MS);
	EXPECT("handler_starved");
	SEND("a", 40, split(60, 540, 0, 0), c->throttled_us = 530 * MS);
	EXPECT("handler_starved");
	assert_says(WORST.next, "quota");
	assert_int_equal(WORST.confidence, CONFIDENCE_HIGH);
	SEND("a", 40, split(60, 540, 0, 0));
	EXPECT("handler_starved");
	assert_silent_on(WORST.evidence, "throttled");
}

TEST(a_queue_inside_the_app_names_who_held_it)
{
	SEND("a", 40, slow(SEGMENT_HANDLER, 900 * MS), query(50), c->held_us = 840 * MS,
	     SET(c->held_by, "/export"));
	EXPECT("app_queue");
	assert_says(WORST.evidence, "held by /export");
	SEND("a", 40, slow(SEGMENT_HANDLER, 900 * MS), c->held_us = 890 * MS);
	EXPECT("app_queue");
	assert_silent_on(WORST.evidence, "held by");
	assert_silent_on(WORST.next, "dd workers");
}

TEST(a_sender_that_leaves_during_a_pause_is_charged_to_it)
{
	SEND("a", 40, slow(SEGMENT_APP_WAIT, S), pause_for(PAUSE_FREEZER, 1000),
	     c->outcome = OUTCOME_SENDER_LEFT, c->status = NUMBER_NULL, c->acked = TRUTH_FALSE);
	EXPECT("app_paused");
	assert_says(WORST.evidence, "None was answered");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(an_inferred_call_is_named_with_its_doubt),
		CASE(a_thread_asleep_while_another_makes_its_call_is_not_blocked),
		CASE(a_quick_call_does_not_explain_a_slow_handler),
		CASE(calls_that_explain_few_slow_handlers_are_chance),
		CASE(with_a_baseline_the_usual_call_is_not_blamed),
		CASE(the_advice_fits_the_call),
		CASE(a_child_is_named),
		CASE(a_pause_takes_the_queue_and_the_handler),
		CASE(a_stall_leaves_what_it_does_not_explain),
		CASE(a_stall_during_a_slower_call_costs_nothing),
		CASE(a_stall_in_a_quick_segment_does_not_explain_a_slow_one),
		CASE(what_follows_from_a_pause_is_charged_to_it),
		CASE(throttling_starves_any_runtime),
		CASE(a_queue_inside_the_app_names_who_held_it),
		CASE(a_sender_that_leaves_during_a_pause_is_charged_to_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
