/* The tables that enums index have no holes, and the docs name every cause. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "clock/sntp.h"
#include "diagnose/diagnosis.h"
#include "view/terminal/clock.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define EXPECT(condition, ...)                                                                     \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg(__VA_ARGS__);                                                     \
	} while (0)

static bool has_symptom(enum cause cause)
{
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (catalogue_symptoms[i].cause == cause)
			return true;
	return false;
}

/* findings.c, clocks.c and running.c conclude these from whole hosts. */
static bool has_own_logic(enum cause cause)
{
	return cause == CAUSE_NO_TRAFFIC || cause == CAUSE_CANNOT_SEE ||
	       cause == CAUSE_INSTANCE_SLOW || cause == CAUSE_CLOCK_DRIFT ||
	       cause == CAUSE_ZONE_MISMATCH || cause == CAUSE_OVERDUE;
}

TEST(every_cause_is_described_and_can_be_reported)
{
	for (int i = 0; i < CAUSE_COUNT; i++) {
		const struct cause_rule *rule = &catalogue_causes[i];

		EXPECT(rule->name && rule->meaning && rule->next, "cause %d lacks a text", i);
		EXPECT(has_symptom(i) || has_own_logic(i), "no symptom points to %s", rule->name);
		for (int other = 0; other < i; other++)
			assert_string_not_equal(rule->name, cause_name(other));
	}
}

/* These are found from the answer, the event's other attempts, or the clocks. */
static bool is_found_by_intake(enum symptom symptom)
{
	return symptom == SYMPTOM_REJECTED || symptom == SYMPTOM_BAD_GATEWAY ||
	       symptom == SYMPTOM_NOT_ACKED || symptom == SYMPTOM_DUPLICATE ||
	       symptom == SYMPTOM_EARLY || symptom == SYMPTOM_STALE_CONNECTION;
}

TEST(every_symptom_is_described_and_can_be_found)
{
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		const struct symptom_rule *rule = &catalogue_symptoms[i];

		EXPECT(rule->phrase, "symptom %d has no descriptor", i);
		EXPECT(i < SEGMENT_COUNT || rule->measure || rule->connection || rule->is_kind ||
			       is_found_by_intake(i),
		       "nothing finds the callbacks that %s", rule->phrase);
		EXPECT(i >= SEGMENT_COUNT || rule->limit_us, "segment %d has no limit", i);
		assert_int_equal(!rule->limit_us, !rule->margin_us);
		assert_int_equal(!rule->connection, rule->population != POPULATION_CONNECTIONS);
	}
	for (int part = 0; part < SHARE_COUNT; part++)
		assert_true(catalogue_is_handler_kind(catalogue_handler_kinds[part]));
	for (int kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
		assert_non_null(subjects_opening(kind));
}

TEST(every_failed_connection_has_one_symptom)
{
	for (unsigned outcome = 1; outcome < CONNECTION_OUTCOME_COUNT; outcome++) {
		int symptoms = 0;

		for (int i = 0; i < SYMPTOM_COUNT; i++)
			symptoms += catalogue_symptoms[i].connection == outcome;
		assert_int_equal(symptoms, 1);
	}
}

TEST(every_cause_has_a_row_in_the_docs)
{
	FILE *page = fopen("docs/diagnosis.md", "r");
	struct set listed = {0};
	char line[1024], quoted[64];
	bool in_section = false;

	EXPECT(page, "cannot open docs/diagnosis.md; run this test from the top of the repository");
	while (fgets(line, sizeof(line), page)) {
		if (line[0] == '#')
			in_section = !strcmp(line, "## Causes\n");
		if (!in_section || line[0] != '|')
			continue;
		*strchrnul(line + 1, '|') = '\0';
		for (int cause = 0; cause < CAUSE_COUNT; cause++) {
			snprintf(quoted, sizeof(quoted), "`%s`", cause_name(cause));
			if (strstr(line, quoted))
				set_add(&listed, cause);
		}
	}
	fclose(page);
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		EXPECT(set_has(&listed, cause), "docs/diagnosis.md has no row for %s",
		       cause_name(cause));
}

TEST(a_set_keeps_each_member_apart)
{
	for (unsigned member = 0; member < SET_MEMBERS_MAX; member++) {
		struct set set = {0};

		set_add(&set, member);
		for (unsigned other = 0; other < SET_MEMBERS_MAX; other++)
			assert_int_equal(set_has(&set, other), other == member);
	}
}

TEST(every_reason_for_unseen_traffic_has_its_sentence)
{
	static struct verdict verdict;
	struct record record;

	for (int reason = 0; reason < UNSEEN_REASON_COUNT; reason++) {
		struct diagnosis *diagnosis = diagnosis_new();

		record_init(&record, RECORD_UNSEEN);
		record.unseen.reason = reason;
		record.unseen.count = 7;
		diagnosis_add(diagnosis, &record);
		diagnosis_conclude(diagnosis, &verdict);
		diagnosis_free(diagnosis);
		assert_non_null(strstr(verdict.findings[0].evidence, reason == UNSEEN_HTTP2_HEADERS
									     ? "7 requests "
									     : "7 connections "));
		assert_null(strstr(verdict.findings[0].evidence, "(null)"));
	}
}

TEST(every_clock_state_and_sntp_failure_has_advice)
{
	struct record record;

	record_init(&record, RECORD_CLOCK);
	for (int i = 1; i < CLOCK_STATE_COUNT; i++) {
		char *text;
		size_t size;
		FILE *out = open_memstream(&text, &size);

		record.clock.state = i;
		clocks_print_local(out, &record);
		fclose(out);
		assert_null(strstr(text, "(null)"));
		free(text);
	}
	for (int result = SNTP_MEASURED + 1; result < SNTP_RESULT_COUNT; result++)
		assert_non_null(sntp_problem(result));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cause_is_described_and_can_be_reported),
		cmocka_unit_test(every_symptom_is_described_and_can_be_found),
		cmocka_unit_test(every_failed_connection_has_one_symptom),
		cmocka_unit_test(every_cause_has_a_row_in_the_docs),
		cmocka_unit_test(a_set_keeps_each_member_apart),
		cmocka_unit_test(every_reason_for_unseen_traffic_has_its_sentence),
		cmocka_unit_test(every_clock_state_and_sntp_failure_has_advice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
