#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "collector/totals.h"
#include "view/terminal/summary.h"
#include "view/terminal/table.h"

static const struct palette plain = {"", "", "", "", "", "", ""};
static struct table table = {.palette = &plain};
static struct record record;
static char text[8192];

static struct callback *callback(int64_t handler_us)
{
	struct callback *c = &record.callback;

	record_init(&record, RECORD_CALLBACK);
	c->arrived_at = 3723000000;
	c->status = 200;
	c->outcome = OUTCOME_ANSWERED;
	c->segment_us[SEGMENT_TCP] = c->segment_us[SEGMENT_TLS] = 1000;
	c->segment_us[SEGMENT_HANDLER] = handler_us;
	c->total_us = 2000 + handler_us;
	snprintf(c->path, sizeof(c->path), "/pay");
	return c;
}

static FILE *begin(void)
{
	*text = '\0';
	return fmemopen(text, sizeof(text), "w");
}

static const char *end(FILE *out)
{
	char line[1024];

	fclose(out);
	assert_null(strchr(text, '\033'));
	for (const char *start = text; *start; start += strlen(line) + 1) {
		snprintf(line, sizeof(line), "%.*s", (int)strcspn(start, "\n"), start);
		assert_in_range(text_width(line), 0, TABLE_WIDTH);
	}
	return text;
}

static const char *shown(void)
{
	FILE *out = begin();

	table_print(&table, out, &record);
	return end(out);
}

static void assert_holds(const char *whole, const char *part)
{
	if (!strstr(whole, part))
		fail_msg("'%s' is not in:\n%s", part, whole);
}

static void a_row_marks_its_widest_segment_under_the_header(void **state)
{
	(void)state;
	FILE *out = begin();

	snprintf(callback(600000)->event_id, RECORD_EVENT_ID_SIZE, "evt_1");
	table_print_header(&table, out);
	table_print(&table, out, &record);
	assert_string_equal(
		end(out),
		"TIME     CODE   TOTAL  SENDER   PROXY   QUEUE     APP  *WIDEST      PATH, EVENT\n"
		"01:02:03  200   602ms  2.00ms       -       -   600ms* handler      /pay evt_1\n");
}

static void every_segment_counts_in_a_column(void **state)
{
	(void)state;
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		struct callback *c = callback(0);

		c->segment_us[SEGMENT_TCP] = c->segment_us[SEGMENT_TLS] = NUMBER_NULL;
		c->segment_us[i] = 123000;
		assert_holds(shown(), "123ms*");
	}
}

static void every_unseen_reason_has_its_words(void **state)
{
	(void)state;
	record_init(&record, RECORD_UNSEEN);
	for (int reason = 0; reason < UNSEEN_REASON_COUNT; reason++) {
		record.unseen.reason = reason;
		assert_holds(shown(), reason == UNSEEN_TLS_UNREADABLE ? "cannot read the traffic: "
								      : "cannot see the traffic: ");
		assert_null(strstr(text, "(null)"));
	}
}

static void trouble_gets_a_note(void **state)
{
	(void)state;
	struct callback *c = callback(600000);

	c->status = NUMBER_NULL;
	c->outcome = OUTCOME_SENDER_LEFT;
	c->attempt = 2;
	c->handler_us[HANDLER_DOWNSTREAM] = 590000;
	snprintf(c->downstream_peer, sizeof(c->downstream_peer), "10.0.0.7:5432");
	assert_holds(shown(),
		     "sender_left; not acked; attempt 2; waited 590ms for 10.0.0.7:5432\n");
}

static void trouble_names_its_container(void **state)
{
	(void)state;
	const struct container pod = {"app", "0f", "pay-7d9f-x2k", "shop"};

	callback(1000)->container = pod;
	assert_null(strstr(shown(), "pay-7d9f"));
	callback(600000)->container = pod;
	assert_holds(shown(), " in shop/pay-7d9f-x2k\n");
	record_init(&record, RECORD_CONNECTION);
	record.connection.outcome = CONNECTION_BACKLOG_OVERFLOW;
	record.connection.count = 2;
	record.connection.container = pod;
	assert_holds(shown(), "from several peers to shop/pay-7d9f-x2k\n");
}

static void not_acked_is_what_diagnosis_calls_a_failure(void **state)
{
	(void)state;
	struct callback *c = callback(1000);

	snprintf(c->method, sizeof(c->method), "POST");
	c->status = 500;
	assert_holds(shown(), "not acked");
	c->status = 200;
	assert_null(strstr(shown(), "not acked"));
	c->acked = TRUTH_FALSE;
	assert_holds(shown(), "not acked");

	c = callback(1000);
	snprintf(c->method, sizeof(c->method), "GET");
	c->status = 404;
	assert_null(strstr(shown(), "not acked"));
}

static void a_senders_text_stays_text_within_the_width(void **state)
{
	(void)state;
	struct callback *c = callback(4000000000);

	for (int i = 0; i < 40; i++)
		memcpy(c->path + 6 * i, "\xe6\x94\xaf\033\n/", 7);
	memcpy(c->event_id, c->path, 241);
	memcpy(c->held_by, c->path, 241);
	assert_holds(shown(), "\\x1b");
}

static void a_clock_is_shown_when_it_changes(void **state)
{
	(void)state;
	record_init(&record, RECORD_CLOCK);
	record.clock.state = CLOCK_STATE_UNVERIFIED;
	assert_string_equal(shown(), "");
	record.clock.state = CLOCK_STATE_DRIFTED;
	record.clock.offset_us = -12000000;
	assert_holds(shown(), "clock drifted: 12.0s slow");
	assert_string_equal(shown(), "");
	record.clock.step_us = -3000000;
	assert_holds(shown(), "stepped back by 3.00s");
}

static void the_summary_has_percentiles_and_counts(void **state)
{
	(void)state;
	struct summary_totals totals = {0};
	FILE *out = begin();

	for (int i = 1; i <= 100; i++) {
		callback(i * 10000)->link = i % 50 ? LINK_EXACT : LINK_AMBIGUOUS;
		totals_add(&totals, &record);
	}
	totals_add(&totals, &(struct record){.type = RECORD_LOSS, .loss.events = 7});
	totals_add(&totals,
		   &(struct record){
			   .type = RECORD_UNSEEN,
			   .unseen = {.reason = UNSEEN_IO_URING, .process = "app", .count = 3}});
	summary_print(out, &totals, &(struct summary){.unbound_probes = 4}, SCOPE_CALLBACKS,
		      1000000, &plain);
	assert_holds(end(out), "handler            100    500ms    990ms    1.00s  100% ###");
	assert_holds(text, "2 ambiguous");
	assert_holds(text, "7 lost, 4 unbound");
	assert_holds(text, "cannot see 3 connections of app");
	assert_null(strstr(text, "app_backlog"));
	totals_free(&totals);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_row_marks_its_widest_segment_under_the_header),
		cmocka_unit_test(every_segment_counts_in_a_column),
		cmocka_unit_test(every_unseen_reason_has_its_words),
		cmocka_unit_test(trouble_gets_a_note),
		cmocka_unit_test(trouble_names_its_container),
		cmocka_unit_test(not_acked_is_what_diagnosis_calls_a_failure),
		cmocka_unit_test(a_senders_text_stays_text_within_the_width),
		cmocka_unit_test(a_clock_is_shown_when_it_changes),
		cmocka_unit_test(the_summary_has_percentiles_and_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
