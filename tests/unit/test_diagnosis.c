#include "base/text.h"
#include "tests/unit/diagnosed.h"
#include "view/terminal/diagnose.h"

TEST(each_segment_has_its_cause_at_five_percent_and_not_under)
{
	static const char *const expected[SEGMENT_COUNT] = {
		"sender_slow",	    "edge_stalled", "tls_slow",	     "sender_slow",
		"edge_stalled",	    "sender_slow",  "proxy_holding", "upstream_failing",
		"upstream_failing", "remote_slow",  "app_queue",     "app_queue",
		"handler_slow",	    "handler_slow", "edge_stalled",  "sender_slow"};

	for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
		SEND("a", 200, if (i % 20 == 0) slow(segment, 260 * MS));
		EXPECT(expected[segment]);
		assert_int_equal(WORST.callbacks, 10);
		assert_int_equal(WORST.delay_us, 2600 * MS);
		SEND("a", 200, slow(segment, i < 8 ? 9 * S : 240 * MS));
		EXPECT("healthy");
		assert_says(verdict.warnings[verdict.warning_count - 1], "8 of 200");
	}
}

static void slow_handler(enum handler_part part, int64_t us)
{
	slow(SEGMENT_HANDLER, us + 3 * MS);
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		c->handler_us[i] = i == (int)part ? us : MS;
	SET(c->downstream_peer, "10.0.0.5:5432");
}

TEST(a_slow_handler_is_named_by_its_largest_part)
{
	static const char *const expected[] = {"handler_cpu", "handler_starved",
					       "handler_downstream", "handler_blocked"};

	for (int part = 0; part < HANDLER_PART_COUNT; part++) {
		SEND("a", 30, slow_handler(part, S));
		EXPECT(expected[part]);
		assert_int_equal(!!strstr(WORST.evidence, "waiting on port 5432"),
				 part == HANDLER_DOWNSTREAM);
	}
	SEND("a", 100,
	     if (i < 6) slow_handler(i % 2 ? HANDLER_CPU : HANDLER_BLOCKED, i % 2 ? S : 2 * S));
	EXPECT("handler_blocked");
}

TEST(faults_are_ranked_by_the_delay_that_they_explain)
{
	SEND("a", 100, i < 10 ? slow(SEGMENT_PROXY, 5 * S) : slow(SEGMENT_TLS, 300 * MS));
	EXPECT("proxy_holding tls_slow");
	SEND("a", 100, i < 10 ? slow(SEGMENT_PROXY, S) : slow(SEGMENT_TLS, 300 * MS));
	EXPECT("tls_slow proxy_holding");
}

/* Four callbacks hang on a peer, `ago_us` before a queue of 200 that `holder` keeps waiting. */
static void hang_before_queue(int64_t ago_us, const char *holder, enum outcome outcome)
{
	for (int i = 0; i < 200; i++) {
		good("a", START - ago_us - i * 100 * MS);
		if (i % 50 == 0) {
			slow_handler(HANDLER_DOWNSTREAM, 5 * S);
			c->outcome = outcome;
		}
		add();
	}
	SEND("a", 200, slow(SEGMENT_APP_WAIT, 5 * S), SET(c->held_by, holder));
}

TEST(a_queue_names_the_peer_of_a_few_handlers_that_hung)
{
	hang_before_queue(4 * S, "/pay", OUTCOME_SENDER_LEFT);
	EXPECT("app_queue");
	assert_says(
		WORST.evidence,
		"4 that had a worker waited mostly on port 5432 at 10.0.0.5:5432, and 4 were cut");
	assert_says(WORST.next, "Start with that service");
	hang_before_queue(HOUR, "/pay", OUTCOME_SENDER_LEFT);
	EXPECT("app_queue");
	assert_silent_on(WORST.evidence, "5432");
	hang_before_queue(4 * S, "/export", OUTCOME_SENDER_LEFT);
	EXPECT("app_queue");
	assert_silent_on(WORST.evidence, "5432");
	hang_before_queue(4 * S, "/pay", OUTCOME_ANSWERED);
	EXPECT("app_queue");
	assert_silent_on(WORST.evidence, "5432");
}

TEST(a_queue_names_what_held_the_workers)
{
	SEND("a", 40, slow(SEGMENT_APP_BACKLOG, S), slow(SEGMENT_APP_WAIT, S),
	     SET(c->held_by, i % 4 ? "/export" : "/search"));
	EXPECT("app_queue");
	assert_int_equal(WORST.callbacks, 40);
	assert_says(WORST.evidence, "held by /export (75%), /search (25%)");
	assert_says(WORST.next, "add workers");
	SEND("a", 40, if (i % 4) slow(SEGMENT_APP_WAIT, S), SET(c->held_by, "/refund");
	     else slow(SEGMENT_HANDLER, 2 * S), SET(c->path, "/refund"));
	EXPECT("app_queue handler_slow");
	assert_says(WORST.next, "Start with handler_slow, which keeps");
	SEND("a", 40, if (i % 4) slow(SEGMENT_APP_WAIT, S), SET(c->held_by, "/export");
	     else slow(SEGMENT_HANDLER, 2 * S));
	EXPECT("app_queue handler_slow");
	assert_silent_on(WORST.next, "Start with");
	SEND("a", 40, slow(SEGMENT_APP_WAIT, S), SET(c->held_by, i ? "" : "/export"));
	EXPECT("app_queue");
	assert_silent_on(WORST.evidence, "held by");
	assert_says(WORST.evidence, "is unknown");
	assert_silent_on(WORST.next, "dd workers");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
}

static void send_days(const char *host, int days, int64_t every_us, int64_t fault_at, double tail)
{
	for (int64_t at = 0; at < days * 24 * HOUR; at += every_us) {
		good(host, START + at);
		if ((at >= fault_at && at < fault_at + 600 * S) || erand48(seed) < tail)
			slow(SEGMENT_APP_WAIT, 2 * S);
		add();
	}
}

TEST(ten_minutes_of_a_day_are_found_and_a_steady_tail_is_not)
{
	for (int64_t every_us = 5 * S; every_us <= 125 * S; every_us *= 5) {
		send_days("a", 1, every_us, 9 * HOUR + 130 * S, 0.002);
		EXPECT("app_queue");
		assert_says(WORST.evidence, "ten minutes from 2026-03-01 09:0");
		for (int round = 0; round < 5; round++) {
			send_days("a", 1, every_us, -HOUR, 0.025);
			EXPECT("healthy");
		}
	}
	send_days("a", 20, 60 * S, 9 * HOUR, 0);
	EXPECT("app_queue");
	send_days("a", 1, 30 * S, -HOUR, 0);
	send_days("b", 1, 30 * S, 9 * HOUR, 0);
	EXPECT("instance_slow app_queue");
}

TEST(failures_are_told_apart)
{
	SEND("a", 40, if (i % 4 == 0) fail_with(403, ANSWERED_BY_EDGE));
	EXPECT("edge_rejects");
	assert_true(WORST.delay_us == NUMBER_NULL);
	SEND("a", 40, fail_with(503, ANSWERED_BY_EDGE));
	EXPECT("edge_rejects");
	SEND("a", 40, fail_with(502, ANSWERED_BY_EDGE));
	EXPECT("upstream_failing");
	SEND("a", 40, fail_with(504, ANSWERED_BY_EDGE), slow(SEGMENT_HANDLER, S));
	EXPECT("handler_slow");
	SEND("a", 40, fail_with(200, ANSWERED_BY_APP));
	EXPECT("not_acked");
	assert_says(WORST.evidence, "200 with the wrong body on /pay");
	diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
	SEND("a", 40, fail_with(404, ANSWERED_BY_EDGE), SET(c->method, "GET"),
	     c->provider[0] = c->event_id[0] = '\0', c->is_callback = TRUTH_FALSE);
	EXPECT("healthy");
	SEND("a", 40, snprintf(c->event_id, sizeof(c->event_id), "twice%d", i / 2));
	EXPECT("duplicates");
	assert_int_equal(WORST.callbacks, 20);
}

static void retry_elsewhere(int event, bool refused)
{
	snprintf(c->event_id, sizeof(c->event_id), "retried%d", event);
	c->sent_at = NUMBER_NULL;
	c->arrived_at = c->first_byte_at = c->attempt_sent_at =
		START + event * S + !refused * 240 * S;
	c->paid_at = START + event * S;
	if (refused)
		fail_with(403, ANSWERED_BY_EDGE);
}

TEST(a_retry_after_our_refusal_is_not_the_providers_delay)
{
	for (int refusal_first = 0; refusal_first < 2; refusal_first++) {
		SEND("a", 20, retry_elsewhere(i, refusal_first));
		SEND("b", 20, retry_elsewhere(i, !refusal_first));
		EXPECT("edge_rejects");
		assert_int_equal(WORST.delay_us, 20 * 240 * S);
	}
	SEND("a", 20, retry_elsewhere(i, true), c->attempt_sent_at = NUMBER_NULL);
	SEND("b", 20, retry_elsewhere(i, false), c->attempt_sent_at = NUMBER_NULL);
	EXPECT("edge_rejects");
	SEND("a", 20, retry_elsewhere(i, false));
	EXPECT("provider_late");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	SEND("a", 20, c->paid_at -= 40 * S);
	EXPECT("provider_late");
	assert_int_equal(WORST.confidence, CONFIDENCE_HIGH);
}

TEST(failed_connections_explain_resent_syns)
{
	add_connections(CONNECTION_TLS_FAILED, 9);
	EXPECT("tls_failing");
	SEND("a", 500, (void)0);
	add_connections(CONNECTION_TLS_FAILED, 9);
	EXPECT("healthy");
	SEND("a", 20, slow(SEGMENT_TCP, S), shift_clock(15 * S));
	add_connections(CONNECTION_FIREWALL_DROP, 20);
	EXPECT("firewall_drop");
	SEND("a", 20, slow(SEGMENT_CONNECT, S));
	add_connections(CONNECTION_BACKLOG_OVERFLOW, 20);
	EXPECT("app_queue");
}

TEST(late_stamps_count_folded_or_as_marks)
{
	SEND("a", 20, c->handled_by = HANDLED_BY_PROBE, c->handled_at += 3 * S);
	EXPECT("async_backlog");
	SEND("a", 20, c->visible_at = c->handled_at + 3 * S);
	EXPECT("visible_late");
	for (int i = 0; i < 20; i++) {
		struct mark mark = {
			.name = MARK_HANDLED, .at = START + 5 * S, .by = HANDLED_BY_PROBE};

		good("a", START);
		c->handled_at = NUMBER_NULL;
		add();
		SET(mark.callback_id, c->id);
		begin(RECORD_MARK, "a");
		record.mark = mark;
		add();
		record.mark.name = MARK_VISIBLE;
		record.mark.at += S;
		add();
	}
	EXPECT("async_backlog visible_late");
}

TEST(one_slow_host_is_named_and_a_slow_fleet_is_not)
{
	SEND("a", 40, (void)0);
	SEND("b", 40, slow(SEGMENT_HANDLER, S));
	SEND("c", 40, (void)0);
	EXPECT("instance_slow handler_slow");
	assert_string_equal(WORST.host, "b");
	SEND("a", 40, slow(SEGMENT_HANDLER, 900 * MS));
	SEND("b", 40, slow(SEGMENT_HANDLER, S));
	EXPECT("handler_slow");
	assert_string_equal(WORST.host, "");
	SEND("a", 40, slow(SEGMENT_HANDLER, 240 * MS));
	SEND("b", 40, slow(SEGMENT_HANDLER, 260 * MS));
	EXPECT("handler_slow");
}

TEST(peers_show_a_clock_that_is_off_either_way)
{
	for (int64_t offset_us = -10 * S; offset_us <= 10 * S; offset_us += 20 * S)
		for (int peers = 1; peers <= 2; peers++) {
			SEND("odd", 50, shift_clock(offset_us));
			SEND("a", 50, (void)0);
			SEND("b", 50 * (peers - 1), (void)0);
			EXPECT("clock_drift");
			assert_string_equal(WORST.host, "odd");
			assert_offset(offset_us, 50 * MS);
		}
	SEND("a", 50, (void)0);
	SEND("b", 50, slow(SEGMENT_TLS, 3 * S), c->first_byte_at += 3 * S);
	EXPECT("instance_slow tls_slow");
}

TEST(senders_times_prove_only_a_slow_clock)
{
	SEND("a", 50, shift_clock(-10 * S), c->paid_at -= 60 * S);
	EXPECT("provider_late clock_drift");
	assert_true(llabs(verdict.findings[1].offset_us + 10 * S) <= 100 * MS);
	SEND("a", 50, shift_clock(10 * S));
	EXPECT("provider_late");
	assert_says(WORST.evidence, "fast clock");
	SEND("a", 50, c->sent_at = (c->sent_at / S + 1) * S);
	EXPECT("healthy");
	SEND("a", 50, if (i == 7) shift_clock(-10 * S));
	EXPECT("healthy");
	SEND("a", 50, shift_clock(-10 * S));
	add_clock("a", CLOCK_STATE_OK, MS, NUMBER_NULL);
	EXPECT("healthy");
	assert_says(verdict.warnings[0], "times from generic are about");
}

TEST(clock_records_are_a_finding_only_with_an_offset)
{
	struct host_clock clock;

	SEND("a", 50, shift_clock(12 * S));
	add_clock("a", CLOCK_STATE_DRIFTED, 12 * S, NUMBER_NULL);
	diagnosis_host_clock(diagnosis, 0, &clock);
	assert_string_equal(clock.offset_source, "ntp");
	EXPECT("clock_drift");
	assert_offset(12 * S, 0);
	diagnosis_set_max_offset(diagnosis, 20 * S);
	add_clock("a", CLOCK_STATE_DRIFTED, 12 * S, NUMBER_NULL);
	EXPECT("no_traffic");
	add_clock("a", CLOCK_STATE_UNVERIFIED, NUMBER_NULL, -3 * S);
	EXPECT("clock_drift no_traffic");
	assert_says(WORST.evidence, "back by 3.00s");
	SEND("a", 50, (void)0);
	add_clock("a", CLOCK_STATE_STALE, NUMBER_NULL, NUMBER_NULL);
	EXPECT("healthy");
	assert_says(verdict.warnings[0], "no NTP daemon");
}

TEST(whole_hours_are_a_zone)
{
	for (int64_t offset_us = -8 * HOUR; offset_us <= 8 * HOUR; offset_us += 16 * HOUR) {
		SEND("a", 50, shift_clock(offset_us));
		EXPECT("zone_mismatch");
		assert_offset(offset_us, 0);
		SEND("a", 50, c->paid_at -= offset_us);
		EXPECT("zone_mismatch");
		SEND("a", 50, (void)0);
		SEND("b", 50, shift_clock(offset_us));
		EXPECT("zone_mismatch");
		assert_string_equal(WORST.host, "b");
	}
	SEND("a", 100, c->paid_at -= up_to(2 * HOUR));
	EXPECT("provider_late");
}

TEST(absence_has_three_answers_and_doubt_is_stated)
{
	EXPECT("no_traffic");
	assert_int_equal(WORST.confidence, CONFIDENCE_LOW);
	add_loss(5);
	EXPECT("cannot_see");
	begin(RECORD_UNSEEN, "a");
	record.unseen.reason = UNSEEN_TLS_UNREADABLE;
	add();
	EXPECT("cannot_see");
	assert_says(WORST.evidence, "TLS library");
	SEND("a", 3, (void)0);
	EXPECT("healthy");
	assert_int_equal(WORST.confidence, CONFIDENCE_LOW);
	SEND("a", 100, (void)0);
	EXPECT("healthy");
	assert_int_equal(WORST.confidence, CONFIDENCE_HIGH);
	SEND("a", 100, slow(SEGMENT_PROXY, S));
	add_loss(500);
	EXPECT("proxy_holding");
	assert_int_equal(WORST.confidence, CONFIDENCE_LOW);
}

static void use_baseline(int64_t handler_us, int refused_in_ten)
{
	struct baseline *baseline = baseline_new();

	for (int i = 0; i < 200; i++) {
		good("a", START - HOUR + i * S);
		slow(SEGMENT_HANDLER, handler_us + up_to(handler_us / 5));
		if (i % 10 < refused_in_ten)
			fail_with(403, ANSWERED_BY_EDGE);
		baseline_add(baseline, &record);
	}
	diagnosis_set_baseline(diagnosis, baseline);
	baseline_free(baseline);
}

TEST(a_baseline_moves_the_limits_both_ways)
{
	use_baseline(5 * MS, 0);
	SEND("a", 50, slow(SEGMENT_HANDLER, 120 * MS));
	EXPECT("handler_slow");
	assert_says(WORST.evidence, "baseline p95");
	use_baseline(600 * MS, 1);
	SEND("a", 50, slow(SEGMENT_HANDLER, 750 * MS); if (i < 6) fail_with(403, ANSWERED_BY_EDGE));
	EXPECT("healthy");
	use_baseline(600 * MS, 1);
	SEND("a", 50, slow(SEGMENT_HANDLER, 2 * S); if (i < 20) fail_with(403, ANSWERED_BY_EDGE));
	EXPECT("edge_rejects handler_slow");
}

static int64_t wild(void)
{
	static const int64_t values[] = {NUMBER_NULL, INT64_MIN + 1, -HOUR,	   -1,	     0, 1,
					 S,	      START,	     START + HOUR, INT64_MAX};

	return values[up_to(ARRAY_SIZE(values))];
}

TEST(wild_records_give_a_verdict_that_fits_a_terminal)
{
	for (int round = 0; round < 40; round++) {
		char *text, host[16];
		size_t size;

		for (int i = 0; i < (round ? 60 : 2000); i++) {
			snprintf(host, sizeof(host), "h\033[2J%d", (int)up_to(round ? 3 : 900));
			good(host, START);
			c->arrived_at = wild();
			for (int at = 0; at < 400; at += 4)
				memcpy(c->path + at, at % 8 ? "漢\033" : "a\n\t\\", 5);
			c->first_byte_at = wild(), c->sent_at = wild(), c->paid_at = wild();
			c->visible_at = wild(), c->status = wild(), c->total_us = wild();
			c->segment_us[up_to(SEGMENT_COUNT)] = wild();
			c->acked = up_to(3);
			c->event_id[5] = '\0';
			add();
			if (!up_to(40))
				add_clock(host, up_to(6), wild(), wild());
		}
		causes();

		FILE *out = open_memstream(&text, &size);

		verdict_print(out, &verdict);
		fclose(out);
		assert_memory_equal(text, "Verdict: ", 9);
		assert_null(strchr(text, '\033'));
		for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
			assert_in_range(text_width(line), 0, 100);
		free(text);
		start(NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(each_segment_has_its_cause_at_five_percent_and_not_under),
		CASE(a_slow_handler_is_named_by_its_largest_part),
		CASE(faults_are_ranked_by_the_delay_that_they_explain),
		CASE(a_queue_names_what_held_the_workers),
		CASE(a_queue_names_the_peer_of_a_few_handlers_that_hung),
		CASE(ten_minutes_of_a_day_are_found_and_a_steady_tail_is_not),
		CASE(failures_are_told_apart),
		CASE(a_retry_after_our_refusal_is_not_the_providers_delay),
		CASE(failed_connections_explain_resent_syns),
		CASE(late_stamps_count_folded_or_as_marks),
		CASE(one_slow_host_is_named_and_a_slow_fleet_is_not),
		CASE(peers_show_a_clock_that_is_off_either_way),
		CASE(senders_times_prove_only_a_slow_clock),
		CASE(clock_records_are_a_finding_only_with_an_offset),
		CASE(whole_hours_are_a_zone),
		CASE(absence_has_three_answers_and_doubt_is_stated),
		CASE(a_baseline_moves_the_limits_both_ways),
		CASE(wild_records_give_a_verdict_that_fits_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
