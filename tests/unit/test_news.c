#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "view/terminal/news.h"
#include "view/terminal/open.h"
#include "view/terminal/table.h"

#define LOOK_US (500 * MS_US)
#define POSTGRESQL "PostgreSQL at 10.0.0.7:5432"

static struct news news;
static struct open_callback list[OPEN_LISTED_MAX];
static size_t listed;
static int64_t now_us, serial;
static char text[65536];
static int lines; /* without those that continue another */

static void say(void *context, const char *line, bool is_heading)
{
	(void)context;
	assert_memory_equal(line, "live ", 5);
	assert_string_equal(line, TEXT_SAFE(line));
	assert_in_range(text_width(line), 1, news.live.width);
	snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s\n", line);
	lines += is_heading;
}

static int reset(void **state)
{
	(void)state;
	news = (struct news){.live = {.width = TABLE_WIDTH, .say = say}};
	listed = serial = 0;
	now_us = HOUR_US;
	return 0;
}

static struct callback *arrive(enum segment stage)
{
	struct open_callback *open = &list[listed++];
	struct callback *c = &open->record.callback;

	*open = (struct open_callback){.stage = stage, .is_likely = true};
	record_init(&open->record, RECORD_CALLBACK);
	c->total_us = 0;
	snprintf(c->id, sizeof(c->id), "id-%d", (int)++serial);
	snprintf(c->event_id, sizeof(c->event_id), "evt_%d", (int)serial);
	strcpy(c->path, "/pay");
	return c;
}

/* The first callback has been waiting for its database since it arrived. */
static void call(enum evidence evidence)
{
	struct callback *c = &list->record.callback;

	strcpy(c->downstream_peer, "10.0.0.7:5432");
	c->downstream_service = SERVICE_POSTGRESQL;
	c->downstream_result = CALL_RESULT_UNANSWERED;
	c->downstream_evidence = evidence;
	c->downstream_us = c->total_us;
	list->now = (struct open_holdup){c->total_us + 1, HOLDUP_DOWNSTREAM, evidence, false};
}

/* Returns what was said in that time. */
static const char *pass(double seconds)
{
	*text = '\0';
	lines = 0;
	for (int look = 0; look < (int)(2 * seconds); look++) {
		struct open_callbacks open = {
			.at = now_us += LOOK_US, .list = list, .listed = listed};

		for (struct open_callback *each = list; each < list + listed; each++) {
			struct callback *c = &each->record.callback;

			each->stage_us = c->total_us += LOOK_US;
			if (each->now.us)
				c->downstream_us = each->now.us += LOOK_US;
			open.overdue += c->total_us >= OPEN_OVERDUE_US;
			open.overdue_in[each->stage] += c->total_us >= OPEN_OVERDUE_US;
		}
		news_tell_open(&news, &open, now_us);
	}
	return text;
}

#define assert_has(whole, part)                                                                    \
	do {                                                                                       \
		if (!strstr(whole, part))                                                          \
			fail_msg("'%s' is not in:\n%s", part, text);                               \
	} while (0)

static void a_hang_is_told_at_two_seconds_and_then_ever_more_rarely(void **state)
{
	struct callback *c = arrive(SEGMENT_HANDLER);

	(void)state;
	call(EVIDENCE_CERTAIN);
	strcpy(c->container.name, "shop-1");
	assert_string_equal(pass(1.5), "");
	assert_string_equal(pass(0.5),
			    "live 01:00:02 open 2.00s in the handler, waiting for " POSTGRESQL
			    "; /pay; event evt_1\n"
			    "live          in shop-1\n");
	pass(298);
	assert_int_equal(lines, 3);
	assert_has(text, "still open 10.0s");
	assert_has(text, "still open 50.0s");
	assert_has(text, "still open 4m10s");
}

static void a_wait_that_becomes_known_is_told_and_one_that_flaps_falls_silent(void **state)
{
	struct callback *c = arrive(SEGMENT_HANDLER);
	int told = 0;

	(void)state;
	assert_has(pass(2), "in the handler, what it waits on is unknown; /pay; event evt_1\n");
	call(EVIDENCE_INFERRED);
	assert_has(pass(1),
		   "still open 3.00s in the handler, waiting for " POSTGRESQL " (inferred)\n");
	for (int i = 0; i < 6; i++) {
		snprintf(c->downstream_peer, sizeof(c->downstream_peer), "10.0.0.%d:80", i);
		pass(1);
		told += lines;
	}
	assert_int_equal(told, 2);
}

static const char *wait_of(int width)
{
	return open_describe_wait(list, width, text);
}

static void a_wait_is_named_if_it_has_lasted_or_has_filled_the_stage(void **state)
{
	struct callback *c = arrive(SEGMENT_HANDLER);

	(void)state;
	pass(3);
	call(EVIDENCE_INFERRED);
	assert_string_equal(wait_of(36), "waiting for PostgreSQL... (inferred)");
	list->now.is_behind_others = true;
	assert_string_equal(wait_of(80), "behind others that wait for " POSTGRESQL " (inferred)");
	list->now.us = 2 * MS_US;
	assert_string_equal(wait_of(80), "has mostly waited for " POSTGRESQL " (inferred)");
	c->downstream_us = 40 * MS_US;
	assert_string_equal(wait_of(80), "what it waits on is unknown");
	c->downstream_us = c->paused_us = 3 * SECOND_US;
	c->paused_by = PAUSE_SIGNAL;
	assert_string_equal(wait_of(80), "has mostly been paused by a stop signal");
	list->now = (struct open_holdup){.us = SECOND_US, .holdup = HOLDUP_PAUSED};
	assert_string_equal(wait_of(80), "paused by a stop signal");
	list->now.us = 0;
	list->stage = SEGMENT_DOWNLOAD;
	assert_string_equal(wait_of(80), "");
	list->stage = SEGMENT_APP_BACKLOG;
	c->paused_us = NUMBER_NULL;
	strcpy(c->held_by, "/export");
	assert_string_equal(wait_of(80), "behind /export");
	for (enum segment stage = 0; stage < SEGMENT_COUNT; stage++)
		assert_in_range(strlen(open_stage_words(stage)), 1, OPEN_STAGE_WIDTH);
}

static void a_flood_is_summed_up_and_a_later_hang_still_has_its_line(void **state)
{
	(void)state;
	for (int i = 0; i < 100; i++)
		arrive(i < 8 ? SEGMENT_HANDLER : SEGMENT_APP_BACKLOG);
	pass(2);
	assert_int_equal(lines, NEWS_BURST + 1);
	assert_has(text,
		   "100 open for over 2s, not all listed: 92 queued for the app "
		   "(app_backlog)\nlive          8 in the handler\nlive          oldest 2.00s in");
	pass(58);
	assert_in_range(lines, 2, 8);
	arrive(SEGMENT_PROXY);
	assert_has(pass(2), " open 2.00s held in the proxy (proxy); /pay; event evt_101\n");
}

static void a_steady_stream_of_slow_callbacks_does_not_scroll(void **state)
{
	int told = 0;

	(void)state;
	for (int look = 0; look < 240; look++) {
		if (listed == 50)
			memmove(list, list + 10, (listed -= 10) * sizeof(*list));
		for (int i = 0; i < 10; i++)
			arrive(SEGMENT_HANDLER);
		pass(0.5);
		told += lines;
	}
	assert_in_range(told, NEWS_BURST, 62);
}

static void long_polls_leave_room_for_a_callback(void **state)
{
	(void)state;
	for (int i = 0; i < 30; i++)
		arrive(SEGMENT_HANDLER);
	for (size_t i = 0; i < listed - 1; i++)
		list[i].is_likely = false;
	assert_has(pass(2), "event evt_30\n");
}

static void slow_delays_the_line_and_never_brings_it_forward(void **state)
{
	news.slow_us = 100 * MS_US;
	arrive(SEGMENT_HANDLER);
	assert_string_equal(pass(1.5), "");
	assert_has(pass(0.5), " open 2.00s");
	reset(state);
	news.slow_us = 7 * SECOND_US;
	arrive(SEGMENT_HANDLER);
	assert_string_equal(pass(6.5), "");
	assert_has(pass(0.5), "07 open 7.00s");
}

static void a_senders_text_cannot_push_the_wait_off_the_line(void **state)
{
	struct callback *c = arrive(SEGMENT_HANDLER);

	(void)state;
	call(EVIDENCE_INFERRED);
	memset(c->path, '\n', sizeof(c->path) - 1);
	for (size_t i = 0; i + 4 < sizeof(c->event_id); i += 3)
		memcpy(c->event_id + i, "\xe0\xb8\xb1", 4); /* a Thai mark, which has no width */
	assert_has(pass(2), " open 2.00s in the handler, waiting for " POSTGRESQL " (inferred)\n");
	news.live.width = LIVE_WIDTH_MAX;
	assert_has(pass(8), POSTGRESQL " (inferred); \\x0a");
}

static const char *judge(enum cause cause)
{
	static struct verdict verdict = {.meaning = "it \033[2J waits"};
	struct finding *finding = verdict.findings;

	finding->cause = cause;
	*finding->evidence = *text = '\0';
	for (int i = 0; i < 30; i++)
		sprintf(strchr(finding->evidence, '\0'), "Sentence number %d ends here. ", i);
	strcpy(finding->next, "Look at the locks.");
	news_tell_verdict(&news, now_us, &(struct running_verdict){&verdict, .peer = "db:5432"});
	return text;
}

static void the_verdict_is_told_when_a_fault_comes_or_goes(void **state)
{
	(void)state;
	assert_string_equal(judge(CAUSE_HEALTHY), "");
	assert_string_equal(judge(CAUSE_NO_TRAFFIC), "");
	assert_has(judge(CAUSE_HANDLER_SLOW),
		   "live 01:00:00 verdict handler_slow (low confidence) - it \\x1b[2J waits\n");
	assert_has(text, "db:5432\n");
	assert_has(text, "16 ends here.\nlive          next      Look at the locks.\n");
	assert_null(strcasestr(text, "verdict:"));
	assert_has(judge(CAUSE_NO_TRAFFIC), "verdict no_traffic");
	assert_has(judge(CAUSE_HEALTHY), "verdict healthy");
	assert_string_equal(judge(CAUSE_NO_TRAFFIC), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_hang_is_told_at_two_seconds_and_then_ever_more_rarely,
				       reset),
		cmocka_unit_test_setup(
			a_wait_that_becomes_known_is_told_and_one_that_flaps_falls_silent, reset),
		cmocka_unit_test_setup(a_wait_is_named_if_it_has_lasted_or_has_filled_the_stage,
				       reset),
		cmocka_unit_test_setup(a_flood_is_summed_up_and_a_later_hang_still_has_its_line,
				       reset),
		cmocka_unit_test_setup(a_steady_stream_of_slow_callbacks_does_not_scroll, reset),
		cmocka_unit_test_setup(long_polls_leave_room_for_a_callback, reset),
		cmocka_unit_test_setup(slow_delays_the_line_and_never_brings_it_forward, reset),
		cmocka_unit_test_setup(a_senders_text_cannot_push_the_wait_off_the_line, reset),
		cmocka_unit_test_setup(the_verdict_is_told_when_a_fault_comes_or_goes, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
