#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/percentile.h"
#include "base/text.h"
#include "base/utf8.h"
#include "export/csv.h"
#include "record/fields.h"
#include "record/json.h"
#include "record/names.h"

static struct record record, copy;
static char line[RECORD_JSON_MAX + 1];

static void fill(const struct field_table *table, void *base)
{
	char controls[RECORD_PATH_SIZE];

	memset(controls, 1, sizeof(controls));
	for (size_t i = 0; i < table->count; i++) {
		const struct field *field = &table->fields[i];

		if (field->kind == FIELD_TEXT)
			field_set_text(field, base, controls, sizeof(controls));
		else if (field->kind == FIELD_WORD)
			field_set_text(field, base, field->words[1], strlen(field->words[1]));
		else if (field->kind == FIELD_TRUTH)
			field_set_truth(field, base, false);
		else
			field_set_number(field, base,
					 (field->kind == FIELD_TIME ? 1 : -1) *
						 (773497130000007 + (int64_t)i));
	}
}

static void every_field_survives_json(void **state)
{
	static char again[RECORD_JSON_MAX];

	for (int type = 0; type < RECORD_TYPE_COUNT; type++) {
		memset(&record, 0xaa, sizeof(record));
		record_init(&record, type);
		for (size_t i = 0; i < record_fields[type].count; i++)
			assert_true(field_is_null(&record_fields[type].fields[i], &record));
		fill(&record_fields[type], &record);
		while (type == RECORD_CALLBACK && record.callback.hop_count < RECORD_HOPS_MAX)
			fill(&hop_fields, &record.callback.hops[record.callback.hop_count++]);

		size_t length = record_to_json(&record, line);

		assert_in_range(length, 1, RECORD_JSON_MAX - 1024);
		assert_null(memmem(line, length, "null", 4));
		assert_int_equal(record_from_json(&copy, line, length), RECORD_PARSED);
		assert_int_equal(record_to_json(&copy, again), length);
		assert_memory_equal(line, again, length);
	}
}

static void a_new_hop_is_null(void **state)
{
	struct hop hop;

	memset(&hop, 0xaa, sizeof(hop));
	hop_init(&hop);
	for (size_t i = 0; i < hop_fields.count; i++)
		assert_true(field_is_null(&hop_fields.fields[i], &hop));
}

static size_t alignment_of(const struct field *field)
{
	return field->kind == FIELD_TEXT ? 1 : field->size;
}

/* From `start` to `end` there must be only fields, each of its kind's size, and their padding. */
static void assert_rows_cover(const struct field_table *table, size_t start, size_t end)
{
	for (size_t at = start; end - at >= sizeof(int64_t);) {
		const struct field *next = NULL;

		for (const struct field *field = table->fields;
		     field < table->fields + table->count; field++) {
			if (field->offset >= at && field->offset - at < alignment_of(field)) {
				assert_true(!next || next->offset != field->offset);
				next = next && next->offset < field->offset ? next : field;
			}
		}
		if (!next) {
			fail_msg("the member at byte %zu has no row in field_table.h", at - start);
			return;
		}
		if (next->kind == FIELD_WORD || next->kind == FIELD_TRUTH)
			assert_int_equal(next->size, sizeof(unsigned));
		else if (next->kind != FIELD_TEXT)
			assert_int_equal(next->size, sizeof(int64_t));
		at = next->offset + next->size;
	}
}

static void every_member_has_one_row(void **state)
{
	const size_t start = offsetof(struct record, callback);
	const size_t sizes[] = {
		[RECORD_CALLBACK] = offsetof(struct callback, hop_count),
		[RECORD_CONNECTION] = sizeof(record.connection),
		[RECORD_CLOCK] = sizeof(record.clock),
		[RECORD_MARK] = sizeof(record.mark),
		[RECORD_LOSS] = sizeof(record.loss),
		[RECORD_UNSEEN] = sizeof(record.unseen),
		[RECORD_SUMMARY] = sizeof(record.summary),
	};
	ARRAY_COVERS(sizes, RECORD_TYPE_COUNT);

	for (int type = 0; type < RECORD_TYPE_COUNT; type++)
		assert_rows_cover(&record_fields[type], start, start + sizes[type]);
	assert_rows_cover(&hop_fields, 0, sizeof(struct hop));
}

static void assert_distinct_words(const char *const *words, int first, int count)
{
	for (int i = first; i < count; i++) {
		assert_non_null(words[i]);
		for (int k = first; k < i; k++)
			assert_string_not_equal(words[i], words[k]);
	}
}

static void assert_nullable_words(const char *const *words, int count)
{
	assert_null(words[0]);
	assert_distinct_words(words, 1, count);
	assert_null(words[count]);
}

static void every_member_of_an_enum_has_a_word(void **state)
{
	assert_distinct_words(segment_names, 0, SEGMENT_COUNT);
	assert_distinct_words(lag_names, 0, LAG_COUNT);
	assert_distinct_words(handler_part_names, 0, HANDLER_PART_COUNT);
	assert_distinct_words(record_type_names, 0, RECORD_TYPE_COUNT);
	assert_nullable_words(outcome_names, OUTCOME_COUNT);
	assert_nullable_words(answered_by_names, ANSWERED_BY_COUNT);
	assert_nullable_words(entry_names, ENTRY_COUNT);
	assert_nullable_words(link_names, LINK_COUNT);
	assert_nullable_words(handled_by_names, HANDLED_BY_COUNT);
	assert_nullable_words(role_names, ROLE_COUNT);
	assert_nullable_words(hop_result_names, HOP_RESULT_COUNT);
	assert_nullable_words(connection_outcome_names, CONNECTION_OUTCOME_COUNT);
	assert_nullable_words(clock_state_names, CLOCK_STATE_COUNT);
	assert_nullable_words(mark_names, MARK_NAME_COUNT);
	assert_nullable_words(unseen_reason_names, UNSEEN_REASON_COUNT);
}

static void assert_group_named(const struct field_group *group, const int64_t *values,
			       const char *const *names, size_t count)
{
	const struct field_table *table = &record_fields[RECORD_CALLBACK];
	const struct field *field = table->fields;

	while (field->group != group)
		field++;
	for (size_t i = 0; i < count; i++, field++) {
		assert_ptr_equal(field->group, group);
		assert_string_equal(field->name, names[i]);
		assert_ptr_equal((char *)&record + field->offset, &values[i]);
	}
}

static void fields_of_a_group_are_named_as_their_enum_is(void **state)
{
	const struct callback *callback = &record.callback;

	assert_group_named(&field_group_ms, callback->segment_us, segment_names, SEGMENT_COUNT);
	assert_group_named(&field_group_lag_ms, callback->lag_us, lag_names, LAG_COUNT);
	assert_group_named(&field_group_handler_ms, callback->handler_us, handler_part_names,
			   HANDLER_PART_COUNT);
}

static void what_was_not_observed_is_null(void **state)
{
	record_init(&record, RECORD_CALLBACK);
	record.callback.segment_us[SEGMENT_TCP] = 50;
	line[record_to_json(&record, line)] = '\0';
	assert_non_null(strstr(line, "\"ms\":{\"tcp\":0.050,\"edge_backlog\":null,"));
	assert_non_null(strstr(line, "\"handler_ms\":null,"));
	assert_non_null(strstr(line, "\"hops\":[]}\n"));
}

static enum record_parse parse(const char *text)
{
	return record_from_json(&record, text, strlen(text));
}

static void reads_fields_in_any_order_and_skips_unknown_ones(void **state)
{
	assert_int_equal(parse("{\"later\": {\"status\": [1]}, \"ms\": {\"handler\": 1e3},"
			       "\"edge_at\": \"2026-01-01T08:00:01+08:00\", \"type\": \"callback\","
			       "\"sent_at\": \"2026-01-01T00:00:00Z\", \"v\": 1}"),
			 RECORD_PARSED);
	assert_int_equal(record.callback.segment_us[SEGMENT_HANDLER], 1000000);
	assert_int_equal(record.callback.lag_us[LAG_EDGE], 1000000);
	assert_int_equal(record.callback.status, NUMBER_NULL);
	assert_int_equal(parse("{\"v\":1,\"type\":\"novel\"}"), RECORD_UNKNOWN_TYPE);
	assert_int_equal(parse("{\"v\":2,\"type\":\"callback\"}"), RECORD_NEWER);
	assert_int_equal(parse("{\"v\":1,\"type\":\"callback\",\"status\":20"), RECORD_MALFORMED);
	assert_int_equal(parse("{\"v\":1,\"type\":\"callback\",\"status\":[]}"), RECORD_MALFORMED);
	assert_int_equal(parse("{\"level\":\"info\"}"), RECORD_MALFORMED);
}

static void the_first_mark_wins(void **state)
{
	record_init(&record, RECORD_CALLBACK);
	record.callback.received_at = 100;
	assert_true(record_fold_mark(&record.callback,
				     &(struct mark){.name = MARK_HANDLED, .at = 350}));
	assert_false(record_fold_mark(&record.callback,
				      &(struct mark){.name = MARK_HANDLED, .at = 900}));
	assert_int_equal(record.callback.lag_us[LAG_HANDLE], 250);
	assert_int_equal(record.callback.handled_by, HANDLED_BY_PROBE);
}

static void texts_become_valid_utf8(void **state)
{
	char field[8];

	assert_int_equal(utf8_copy(field, sizeof(field), "a\xc0\x80", 3), 7);
	assert_string_equal(field, "a\ufffd\ufffd");
	utf8_copy(field, sizeof(field), "支付宝", 9);
	assert_string_equal(field, "支付");
}

static void a_terminal_gets_only_text(void **state)
{
	assert_string_equal(TEXT_SAFE("a\033[2J\u202e\xc2\x9b"), "a\\x1b[2J\\u202e\\x9b");
	assert_string_equal(TEXT_COLUMN("支付宝支付", 8), "支付... ");
	assert_string_equal(TEXT_COLUMN("ab", 4), "ab  ");
}

static void durations_fit_seven_columns(void **state)
{
	assert_string_equal(TEXT_DURATION(40), "0.04ms");
	assert_string_equal(TEXT_DURATION(9996), "10.0ms");
	assert_string_equal(TEXT_DURATION(-250000), "-250ms");
	assert_string_equal(TEXT_DURATION(999600), "1.00s");
	assert_string_equal(TEXT_DURATION(245000000), "4m05s");
	assert_string_equal(TEXT_DURATION(28800000000), "8h00m");
	assert_string_equal(TEXT_DURATION(NUMBER_NULL), "-");
}

static void a_spreadsheet_gets_no_formula(void **state)
{
	FILE *out = fmemopen(line, sizeof(line), "w");

	csv_print_text(out, "=SUM(\"a\")");
	csv_print_text(out, "x;=1");
	csv_print_text(out, "evt\xc2\x9b-1");
	fclose(out);
	assert_string_equal(line, "\"'=SUM(\"\"a\"\")\"\"x;=1\"evt\\x9b-1");
}

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static void percentiles_are_nearest_rank_within_one_percent(void **state)
{
	static int64_t values[5000];
	static const int counts[] = {1, 2, 100, 256, 257, 600, 5000};

	srandom(7);
	for (size_t round = 0; round < ARRAY_SIZE(counts); round++) {
		struct percentiles halves[2] = {0};
		int count = counts[round];

		for (int i = 0; i < count; i++) {
			values[i] = (random() >> random() % 31) * (i % 5 ? 1 : -1);
			percentiles_add(&halves[i % 2], values[i]);
		}
		percentiles_add(&halves[0], NUMBER_NULL);
		percentiles_merge(&halves[0], &halves[1]);
		qsort(values, count, sizeof(*values), compare);
		for (int percent = 1; percent <= 100; percent++) {
			int64_t exact = values[(percent * count + 99) / 100 - 1];

			assert_in_range(llabs(percentiles_at(&halves[0], percent) - exact), 0,
					count <= 256 ? 0 : llabs(exact) / 125);
		}
		percentiles_free(&halves[0]);
		percentiles_free(&halves[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_survives_json),
		cmocka_unit_test(a_new_hop_is_null),
		cmocka_unit_test(every_member_has_one_row),
		cmocka_unit_test(every_member_of_an_enum_has_a_word),
		cmocka_unit_test(fields_of_a_group_are_named_as_their_enum_is),
		cmocka_unit_test(what_was_not_observed_is_null),
		cmocka_unit_test(reads_fields_in_any_order_and_skips_unknown_ones),
		cmocka_unit_test(the_first_mark_wins),
		cmocka_unit_test(texts_become_valid_utf8),
		cmocka_unit_test(a_terminal_gets_only_text),
		cmocka_unit_test(durations_fit_seven_columns),
		cmocka_unit_test(a_spreadsheet_gets_no_formula),
		cmocka_unit_test(percentiles_are_nearest_rank_within_one_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
