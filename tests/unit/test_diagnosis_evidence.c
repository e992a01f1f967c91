/* A diagnosis on a port that serves a shop too, and the evidence that each of its claims needs. */
#include "tests/unit/diagnosed.h"

/* Turns the callback in hand into one of the shop's own requests. */
static void page(const char *method, const char *path)
{
	c->provider[0] = c->event_id[0] = '\0';
	c->sent_at = c->paid_at = NUMBER_NULL;
	c->acked = TRUTH_NULL;
	c->is_callback = TRUTH_FALSE;
	SET(c->method, method);
	SET(c->path, path);
	snprintf(c->peer, sizeof(c->peer), "198.51.100.%d:5000", serial % 200);
}

static void from(const char *provider, const char *path)
{
	SET(c->provider, provider);
	SET(c->path, path);
}

static struct hop *add_hop(enum role role, enum hop_result result, const char *address)
{
	struct hop *hop = &c->hops[c->hop_count++];

	hop_init(hop);
	hop->role = role;
	hop->result = result;
	hop->pid = role ? 100 + c->hop_count : NUMBER_NULL;
	SET(hop->address, address);
	return hop;
}

static struct hop *try_upstream(enum role role, enum hop_result result, const char *address)
{
	if (!c->hop_count)
		add_hop(ROLE_PROXY, HOP_ANSWERED, "10.0.0.1:443");
	return add_hop(role, result, address);
}

static void leave_after(int64_t us)
{
	c->segment_us[SEGMENT_HANDLER] = c->total_us = us;
	c->outcome = OUTCOME_SENDER_LEFT;
	c->status = NUMBER_NULL;
	c->answered_by = ANSWERED_BY_NULL;
	c->acked = TRUTH_FALSE;
}

static void fail_connections(enum connection_outcome outcome, int addresses, int each,
			     enum party gave_up, const char *alert)
{
	for (int i = 0; i < addresses; i++) {
		begin(RECORD_CONNECTION, "a");
		record.connection.at = START;
		record.connection.outcome = outcome;
		record.connection.count = each;
		record.connection.gave_up = gave_up;
		SET(record.connection.alert, alert);
		snprintf(record.connection.peer, RECORD_ADDRESS_SIZE, "203.0.113.%d:1", i);
		add();
	}
}

TEST(a_few_callbacks_are_judged_apart_from_a_busy_shop)
{
	SEND("a", 3000, if (i % 100) page("GET", "/"); else slow(SEGMENT_HANDLER, 600 * MS));
	EXPECT("handler_slow");
	assert_int_equal(verdict.callbacks, 30);
	assert_int_equal(verdict.other_requests, 2970);
	SEND("a", 3000, if (i % 30) page("POST", "/xmlrpc.php"), slow(SEGMENT_HANDLER, S),
	     fail_with(403, ANSWERED_BY_EDGE));
	EXPECT("healthy");
	assert_int_equal(WORST.confidence, CONFIDENCE_HIGH);
	assert_int_equal(verdict.warning_count, 0);
	SEND("a", 100, page("GET", "/"));
	EXPECT("no_traffic");
	assert_says(WORST.evidence, "100 requests came");
	diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
	SEND("a", 100, page("GET", "/"));
	EXPECT("healthy");
	assert_memory_equal(verdict.meaning, "no callback was recognised", 26);
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	for (int failed = 0; failed <= 8; failed += 8) {
		diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
		SEND("a", 400, page(i % 4 ? "GET" : "POST", "/");
		     if (i % 4 == 0) fail_with(303, ANSWERED_BY_APP));
		fail_connections(CONNECTION_TLS_FAILED, 1, failed, PARTY_SENDER, "unknown_ca");
		EXPECT(failed ? "tls_failing" : "not_acked");
		assert_says(failed ? verdict.warnings[1] : WORST.evidence,
			    failed ? "Not known to be callbacks" : "may be the site's own");
	}
}

TEST(each_provider_and_path_is_judged_by_itself)
{
	SEND("a", 206, if (i % 35) from("stripe", "/stripe");
	     else from("alipay", "/notify"), fail_with(500, ANSWERED_BY_APP));
	EXPECT("not_acked");
	assert_says(WORST.evidence, "6 of 6 callbacks");
	assert_says(WORST.evidence, "only alipay on /notify; 200 other");
	/* Numbered paths are one channel, and a flood of paths does not crowd a provider out. */
	SEND("a", 400, snprintf(c->path, 99, "/x%c%c", 'a' + i % 20, 'a' + i / 20));
	SEND("a", 6, from("alipay", ""), snprintf(c->path, 99, "/notify/%d", 1000 + i),
	     slow(SEGMENT_HANDLER, S));
	EXPECT("handler_slow");
	SEND("a", 400, if (i < 6) snprintf(c->path, 99, "/notify/%d/paid", 1000 + i),
	     slow(SEGMENT_HANDLER, S));
	EXPECT("handler_slow");
	assert_says(WORST.evidence, "generic on /notify/*/paid");
	/* Those refused before they were recognised belong with the rest on their path. */
	SEND("a", 400, if (i < 4) from("", "/pay"), fail_with(413, ANSWERED_BY_EDGE));
	EXPECT("healthy");
	diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
	SEND("a", 400, page(i < 6 ? "POST" : "GET", i < 6 ? "/notify/bank" : "/");
	     if (i < 6) fail_with(413, ANSWERED_BY_EDGE));
	EXPECT("edge_rejects");
	/* A host is not slow for being the only one that a slow provider calls. */
	SEND("a", 60, if (i % 2) from("alipay", "/notify"), slow(SEGMENT_HANDLER, S));
	SEND("b", 60, (void)0);
	EXPECT("handler_slow");
}

TEST(a_baseline_is_kept_for_each_channel)
{
	for (int64_t now_us = 600 * MS; now_us <= 3 * S; now_us *= 5) {
		struct baseline *baseline = baseline_new();

		for (int i = 0; i < 3000; i++) {
			good("a", START - HOUR + i * S);
			if (i % 120 == 0)
				from("alipay", "/notify"), slow(SEGMENT_HANDLER, 600 * MS);
			baseline_add(baseline, &record);
		}
		diagnosis_set_baseline(diagnosis, baseline);
		baseline_free(baseline);
		SEND("a", 100, if (i < 10) from("alipay", "/notify"), slow(SEGMENT_HANDLER, now_us);
		     else if (i < 20) from("maya", "/new"), slow(SEGMENT_HANDLER, 150 * MS));
		EXPECT(now_us > S ? "handler_slow" : "healthy");
	}
}

TEST(healthy_names_failures_and_blind_spots_first)
{
	SEND("a", 200, if (i < 2) fail_with(500, ANSWERED_BY_APP));
	add_loss(1);
	EXPECT("healthy");
	assert_memory_equal(verdict.meaning, "2 callbacks failed; 1 event went missing", 40);
	assert_memory_equal(WORST.evidence, "2 callbacks failed", 18);
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	SEND("a", 200, if (!i) leave_after(300 * MS));
	EXPECT("healthy");
	assert_memory_equal(WORST.evidence, "1 callback failed", 17);
	SEND("a", 200, (void)0);
	begin(RECORD_UNSEEN, "a");
	record.unseen.reason = UNSEEN_TLS_UNREADABLE;
	add();
	EXPECT("healthy");
	assert_says(verdict.meaning, "could not be read");
	SEND("a", 200, if (i < 9) page("POST", "/webhooks/bank"), fail_with(500, ANSWERED_BY_APP));
	EXPECT("healthy");
	assert_memory_equal(WORST.evidence, "9 unrecognised POSTs", 20);
	assert_says(verdict.warnings[0], "/webhooks/bank");
}

TEST(requests_that_were_never_read_are_not_passed_over)
{
	SEND("a", 60, if (i >= 30) page("", ""), leave_after(0), slow(SEGMENT_APP_BACKLOG, 2 * S));
	EXPECT("app_queue");
	assert_says(WORST.evidence, "never read");
	SEND("a", 400, if (i < 4) page("", ""), leave_after(0), slow(SEGMENT_APP_BACKLOG, 2 * S));
	EXPECT("healthy");
	SEND("a", 60, if (i >= 30) page("", ""), leave_after(MS));
	EXPECT("healthy");
}

TEST(advice_goes_by_the_status)
{
	static const struct {
		int status;
		enum answered_by by;
		const char *words;
	} cases[] = {
		{308, ANSWERED_BY_APP, "do not follow redirects"},
		{301, ANSWERED_BY_EDGE, "redirects"},
		{419, ANSWERED_BY_APP, "CSRF"},
		{413, ANSWERED_BY_APP, "body limit"},
		{413, ANSWERED_BY_EDGE, "body limit"},
		{404, ANSWERED_BY_EDGE, "routes"},
		{429, ANSWERED_BY_EDGE, "rate limit"},
		{500, ANSWERED_BY_APP, "an error"},
		{200, ANSWERED_BY_APP, "the body"},
		{418, ANSWERED_BY_APP, "app's log"},
	};

	for (size_t at = 0; at < ARRAY_SIZE(cases); at++) {
		SEND("a", 30, fail_with(cases[at].status, cases[at].by));
		EXPECT(cases[at].by == ANSWERED_BY_APP ? "not_acked" : "edge_rejects");
		assert_says(WORST.next, cases[at].words);
		assert_silent_on(WORST.next, "401");
		assert_silent_on(WORST.next, "WAF");
	}
	SEND("a", 30, fail_with(i % 2 ? 401 : 419, ANSWERED_BY_APP));
	EXPECT("not_acked");
	assert_says(WORST.next, "signing key");
	assert_says(WORST.next, "CSRF");
}

TEST(who_gave_up_is_said_with_when)
{
	SEND("a", 30, leave_after(S));
	EXPECT("handler_slow");
	assert_says(WORST.evidence, "None was answered: the sender left after 1.00s");
	assert_silent_on(WORST.evidence, "on average");
	SEND("a", 30, from("xendit", "/x"), leave_after(i < 20 ? 30 * S : 29 * S));
	EXPECT("handler_slow");
	assert_says(WORST.next, "time-out is 30.0s: answer within it");
	SEND("a", 30, from("xendit", "/x"), leave_after(10 * S));
	EXPECT("handler_slow");
	assert_says(WORST.next, "shorter one in a balancer");
	SEND("a", 30, slow(SEGMENT_HANDLER, 2 * S); if (i < 10) fail_with(504, ANSWERED_BY_EDGE),
						    try_upstream(ROLE_APP, HOP_ABANDONED, "x:1"));
	EXPECT("handler_slow");
	assert_says(WORST.evidence, "at least 2.00s on average");
	assert_says(WORST.evidence, "The proxy gave up on 10 after 2.03s");
}

static void repeat(int event)
{
	snprintf(c->event_id, sizeof(c->event_id), "again%d", event);
}

TEST(a_duplicate_needs_its_own_evidence)
{
	SEND("a", 40, repeat(i / 2));
	EXPECT("duplicates");
	assert_says(WORST.evidence, "status was 200");
	assert_says(WORST.next, "doubt the answer");
	SEND("a", 100, if (i < 20) repeat(i / 2));
	EXPECT("duplicates");
	assert_silent_on(WORST.next, "doubt");
	SEND("a", 40, repeat(i / 2), from(i % 2 ? "stripe" : "maya", "/pay"));
	EXPECT("healthy");
	SEND("a", 40, repeat(i / 2), from("stripe", i % 2 ? "/orders" : "/billing"));
	EXPECT("healthy");
	/* The provider had stopped waiting, so it never had the first answer. */
	SEND("a", 40, repeat(i / 2), from("xendit", "/x");
	     if (i % 2 == 0) slow(SEGMENT_HANDLER, 40 * S));
	EXPECT("handler_slow");
	assert_says(WORST.evidence, "after the provider's time-out of 30.0s");
	SEND("proxy", 40, repeat(i), c->segment_us[SEGMENT_REMOTE] = MS);
	SEND("app", 40, repeat(i));
	EXPECT("healthy");
	assert_says(verdict.warnings[0], "one attempt or two is unknown");
}

TEST(attempts_are_linked_alike_in_any_order)
{
	for (int round = 0; round < 50; round++) {
		int order[5] = {0, 1, 2, 3, 4};

		for (int i = 4; i > 0; i--) {
			int other = (int)up_to(i + 1), kept = order[i];

			order[i] = order[other];
			order[other] = kept;
		}
		for (int at = 0; at < 5; at++)
			SEND(order[at] % 2 ? "b" : "a", 20, repeat(i), c->sent_at = NUMBER_NULL,
			     c->paid_at = START + i * S,
			     c->arrived_at = c->attempt_sent_at = c->first_byte_at =
				     c->paid_at + order[at] * 100 * S;
			     if (order[at] < 3) fail_with(403, ANSWERED_BY_EDGE));
		EXPECT("edge_rejects duplicates");
		assert_int_equal(WORST.delay_us, 20 * 300 * S);
		assert_says(WORST.evidence, "60 came again");
		assert_int_equal(verdict.findings[1].callbacks, 20);
		assert_string_equal(verdict.findings[1].host, "a");
	}
}

TEST(an_upstream_is_called_dead_or_hung_only_on_evidence)
{
	SEND("a", 30, fail_with(502, ANSWERED_BY_EDGE),
	     try_upstream(ROLE_NULL, HOP_REFUSED, "x:1"));
	EXPECT("upstream_failing");
	assert_says(WORST.evidence, "Each time, the upstream refused");
	assert_silent_on(WORST.next, "hung");
	SEND("a", 30, fail_with(502, ANSWERED_BY_EDGE),
	     try_upstream(ROLE_APP, HOP_ANSWERED, "x:1"));
	EXPECT("upstream_failing");
	assert_says(WORST.next, "buffer");
	SEND("a", 30, slow(SEGMENT_FAILOVER, S), try_upstream(ROLE_APP, HOP_ABANDONED, "x:1"),
	     try_upstream(ROLE_APP, HOP_ANSWERED, "y:1"));
	EXPECT("upstream_failing");
	assert_says(WORST.next, "hung");
	assert_says(WORST.evidence, "Upstream: x:1");
}

static void close_unread(enum truth reused)
{
	fail_with(502, ANSWERED_BY_EDGE);
	try_upstream(ROLE_APP, HOP_CLOSED, "127.0.0.1:3000")->reused = reused;
}

static void wait_on_reused(int64_t idle_workers)
{
	slow(SEGMENT_APP_WAIT, S);
	try_upstream(ROLE_APP, HOP_ANSWERED, "unix:/run/php")->reused = TRUTH_TRUE;
	c->idle_workers = idle_workers;
}

TEST(a_reused_connection_is_told_from_a_crash_and_from_a_full_pool)
{
	SEND("a", 300, if (i % 100 == 0) close_unread(TRUTH_TRUE));
	EXPECT("connection_reuse");
	assert_says(WORST.next, "idle time-out must exceed the proxy's");
	SEND("a", 30, close_unread(TRUTH_FALSE));
	EXPECT("upstream_failing");
	SEND("a", 30, close_unread(TRUTH_TRUE), c->hops[1].read_at = c->arrived_at);
	EXPECT("upstream_failing");
	SEND("a", 30, if (i < 3) close_unread(TRUTH_TRUE);
	     else fail_with(502, ANSWERED_BY_EDGE), try_upstream(ROLE_NULL, HOP_REFUSED, "x:1"));
	EXPECT("upstream_failing");
	SEND("a", 30, wait_on_reused(11));
	EXPECT("connection_reuse");
	assert_says(WORST.next, "fastcgi_keep_conn");
	SEND("a", 30, wait_on_reused(0));
	EXPECT("app_queue");
	SEND("a", 30, if (i % 2) wait_on_reused(11); else slow(SEGMENT_APP_BACKLOG, S));
	EXPECT("app_queue");
}

TEST(an_upstream_on_this_host_is_not_sought_elsewhere)
{
	static const char *const here[] = {"127.0.0.1:3031", "unix:/run/uwsgi", "[::1]:80",
					   "10.0.0.1:80"};

	for (size_t at = 0; at < ARRAY_SIZE(here); at++) {
		SEND("a", 30, slow(SEGMENT_REMOTE, S),
		     SET(try_upstream(ROLE_NULL, HOP_ANSWERED, here[at])->caller,
			 "10.0.0.1:40000"));
		EXPECT("remote_slow");
		assert_says(WORST.next, "is on this host");
		assert_silent_on(WORST.next, "upstream's host");
	}
	SEND("a", 30, slow(SEGMENT_REMOTE, S),
	     SET(try_upstream(ROLE_NULL, HOP_ANSWERED, "10.0.0.12:80")->caller, "10.0.0.1:40000"));
	EXPECT("remote_slow");
	assert_says(WORST.next, "upstream's host");
}

static void behind(const char *host, int64_t handler_us)
{
	SET(try_upstream(ROLE_APP, HOP_ANSWERED, "10.0.0.2:80")->on_host, host);
	c->segment_us[SEGMENT_REMOTE] = MS;
	c->segments_behind = 1U << SEGMENT_HANDLER;
	slow(SEGMENT_HANDLER, handler_us);
}

TEST(a_joined_attempt_is_charged_to_the_host_that_spent_the_time)
{
	SEND("proxy", 40, behind("app", S));
	EXPECT("handler_slow");
	assert_string_equal(WORST.host, "app");
	assert_int_equal(verdict.callbacks, 40);
	assert_int_equal(verdict.warning_count, 0);
	SEND("proxy", 90, behind(i % 3 ? i % 3 == 1 ? "b" : "c" : "a", i % 3 ? MS : S));
	EXPECT("instance_slow handler_slow");
	assert_string_equal(WORST.host, "a");
}

TEST(a_balancers_word_is_kept_apart_from_measurements)
{
	SEND("a", 40, c->balancer_at = c->arrived_at - 9 * S, shift_clock(9 * S));
	EXPECT("balancer_slow");
	assert_says(WORST.evidence, "can be forged");
	assert_int_equal(WORST.confidence, CONFIDENCE_MEDIUM);
	assert_true(WORST.delay_us == NUMBER_NULL);
	SEND("a", 40, c->balancer_at = c->arrived_at - MS);
	EXPECT("healthy");
	SEND("a", 40, c->balancer_at = c->arrived_at / S * S);
	EXPECT("healthy");
	SEND("a", 40, c->sent_at = c->paid_at = NUMBER_NULL,
	     c->balancer_at = c->arrived_at - 1800 * S - 1);
	EXPECT("balancer_slow");
	assert_says(WORST.evidence, "30m");
	/* It cannot have had them a minute before they were sent. */
	SEND("a", 40, c->balancer_at = c->arrived_at - 60 * S);
	EXPECT("healthy");
	SEND("a", 40, c->balancer_at = c->arrived_at - 2 * S, shift_clock(2 * S));
	add_clock("a", CLOCK_STATE_DRIFTED, 2 * S, NUMBER_NULL);
	EXPECT("clock_drift");
}

TEST(lost_packets_are_told_from_a_slow_sender)
{
	SEND("a", 30, slow(SEGMENT_UPLOAD, S), c->gap_us = S);
	EXPECT("network_loss");
	assert_says(WORST.next, "MTU");
	assert_int_equal(WORST.delay_us, 30 * S);
	SEND("a", 30, slow(SEGMENT_TLS, S), c->retransmissions = 2);
	EXPECT("network_loss");
	SEND("a", 30, slow(SEGMENT_TCP, S), c->retransmissions = 1);
	EXPECT("network_loss");
	SEND("a", 30, slow(SEGMENT_UPLOAD, 9 * S), c->retransmissions = 1);
	EXPECT("sender_slow");
	SEND("a", 30, slow(SEGMENT_DOWNLOAD, S), c->retransmissions = 6);
	EXPECT("sender_slow");
	assert_says(WORST.next, "answer smaller");
}

TEST(a_providers_failed_connections_are_told_from_the_publics)
{
	for (int outcome = 1; outcome < CONNECTION_OUTCOME_COUNT; outcome++) {
		if (outcome == CONNECTION_BACKLOG_OVERFLOW)
			continue;
		SEND("a", 2000, if (i % 50) page("GET", "/"));
		fail_connections(outcome, 5, 6, PARTY_NULL, "");
		EXPECT("healthy");
	}
	SEND("a", 200, if (i % 5) page("GET", "/"));
	fail_connections(CONNECTION_NO_REQUEST, 100, 4, PARTY_NULL, "");
	EXPECT("healthy");
	assert_int_equal(verdict.warning_count, 0);
	diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
	SEND("a", 2000, page("GET", "/"));
	fail_connections(CONNECTION_NO_REQUEST, 2, 6, PARTY_NULL, "");
	EXPECT("network_loss");
	SEND("a", 2000, if (i % 50) page("GET", "/"); else SET(c->peer, "203.0.113.0:2"));
	fail_connections(CONNECTION_PACKETS_LOST, 1, 6, PARTY_NULL, "");
	EXPECT("network_loss");
	SEND("a", 2000, if (i % 50) page("GET", "/"));
	fail_connections(CONNECTION_TLS_FAILED, 2, 6, PARTY_SENDER, "unknown_ca");
	EXPECT("tls_failing");
	assert_says(WORST.evidence, "the sender gave up with the alert unknown_ca");
	assert_says(WORST.next, "intermediate");
	SEND("a", 60, if (i % 6) page("GET", "/"));
	fail_connections(CONNECTION_TLS_FAILED, 8, 1, PARTY_SERVER, "handshake_failure");
	record.connection.peer[0] = '\0';
	record.connection.count = 7;
	add();
	EXPECT("healthy");
	diagnosis_set_scope(diagnosis, SCOPE_UNRECOGNISED);
	SEND("a", 600, page("GET", "/"));
	fail_connections(CONNECTION_TLS_FAILED, 12, 1, PARTY_SENDER, "unknown_ca");
	EXPECT("tls_failing");
	fail_connections(CONNECTION_TLS_FAILED, 2, 6, PARTY_SERVER, "handshake_failure");
	EXPECT("tls_failing");
	assert_says(WORST.evidence, "the server gave up");
	assert_says(WORST.next, "cipher");
	assert_silent_on(WORST.next, "intermediate");
}

TEST(only_a_time_without_a_zone_can_have_the_wrong_one)
{
	SEND("a", 50, from("stripe", "/s"), c->paid_at -= HOUR, c->attempt_sent_at = c->sent_at,
	     c->sent_at = NUMBER_NULL);
	EXPECT("provider_late");
	assert_says(WORST.evidence, "retries of attempts that were not seen");
	SEND("a", 50, shift_clock(HOUR), c->zone_assumed = TRUTH_FALSE);
	EXPECT("provider_late");
	SEND("a", 50, shift_clock(HOUR), c->zone_assumed = TRUTH_TRUE);
	EXPECT("zone_mismatch");
	assert_says(WORST.next, "--zone");
	SEND("a", 50, shift_clock(-HOUR), c->zone_assumed = TRUTH_FALSE);
	EXPECT("zone_mismatch");
	assert_silent_on(WORST.next, "--zone");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_few_callbacks_are_judged_apart_from_a_busy_shop),
		CASE(each_provider_and_path_is_judged_by_itself),
		CASE(a_baseline_is_kept_for_each_channel),
		CASE(healthy_names_failures_and_blind_spots_first),
		CASE(requests_that_were_never_read_are_not_passed_over),
		CASE(advice_goes_by_the_status),
		CASE(who_gave_up_is_said_with_when),
		CASE(a_duplicate_needs_its_own_evidence),
		CASE(attempts_are_linked_alike_in_any_order),
		CASE(an_upstream_is_called_dead_or_hung_only_on_evidence),
		CASE(a_reused_connection_is_told_from_a_crash_and_from_a_full_pool),
		CASE(an_upstream_on_this_host_is_not_sought_elsewhere),
		CASE(a_joined_attempt_is_charged_to_the_host_that_spent_the_time),
		CASE(a_balancers_word_is_kept_apart_from_measurements),
		CASE(lost_packets_are_told_from_a_slow_sender),
		CASE(a_providers_failed_connections_are_told_from_the_publics),
		CASE(only_a_time_without_a_zone_can_have_the_wrong_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
