/* Verdicts on requests that were timed from encrypted records. */
#include "record/judge.h"
#include "tests/unit/diagnosed.h"

static void make_opaque(void)
{
	c->path[0] = c->method[0] = c->provider[0] = c->event_id[0] = '\0';
	c->status = c->attempt = c->sent_at = c->paid_at = NUMBER_NULL;
	c->is_callback = c->acked = TRUTH_NULL;
	c->opaque = TRUTH_TRUE;
}

TEST(a_slow_handler_is_named_with_a_doubt)
{
	SEND("a", 100, make_opaque(), slow(SEGMENT_HANDLER, 800 * MS));
	EXPECT("handler_slow");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	assert_says(WORST.evidence, "may be other than callbacks");
	assert_says(verdict.meaning, "encrypted records, so paths and statuses are unknown");
}

TEST(quick_answers_are_no_proof_of_health)
{
	SEND("a", 100, make_opaque());
	EXPECT("healthy");
	assert_int_equal(WORST.confidence, CONFIDENCE_LOW);
	assert_says(verdict.meaning, "100 requests were timed from encrypted records");
	assert_says(WORST.next, "access log");
}

TEST(they_are_neither_acknowledged_nor_failed)
{
	for (int outcome = OUTCOME_ANSWERED; outcome < OUTCOME_COUNT; outcome++) {
		SEND("a", 100, make_opaque(), c->outcome = outcome);
		assert_true(judge_ack(c) == TRUTH_NULL && !judge_is_failure(c));
		EXPECT("healthy");
	}
}

TEST(beside_readable_callbacks_they_are_only_a_gap)
{
	SEND("a", 100);
	SEND("a", 30, make_opaque(), slow(SEGMENT_HANDLER, 800 * MS));
	EXPECT("healthy");
	assert_int_equal(verdict.callbacks, 100);
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	assert_says(verdict.meaning, "30 requests could not be read");
}

TEST(a_host_that_has_no_others_is_judged_by_them)
{
	SEND("a", 100);
	SEND("b", 100, make_opaque(), slow(SEGMENT_APP_WAIT, 800 * MS));
	assert_says(causes(), "app_queue");
	for (size_t i = 0; i < verdict.finding_count; i++)
		assert_true(verdict.findings[i].confidence < CONFIDENCE_HIGH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_slow_handler_is_named_with_a_doubt),
		CASE(quick_answers_are_no_proof_of_health),
		CASE(they_are_neither_acknowledged_nor_failed),
		CASE(beside_readable_callbacks_they_are_only_a_gap),
		CASE(a_host_that_has_no_others_is_judged_by_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
