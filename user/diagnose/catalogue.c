#include "diagnose/catalogue.h"

#include "base/array.h"
#include "base/time.h"
#include "diagnose/lags.h"
#include "record/judge.h"

const struct cause_rule catalogue_causes[] = {
	[CAUSE_HEALTHY] =
		{"healthy", "nothing traced here made callbacks late",
		 .next = "If a payment is still late, find it with `hooklag show EVENT_ID FILE`, or check the gateway's delivery log with `hooklag reconcile`."},
	[CAUSE_NO_TRAFFIC] =
		{"no_traffic", "no callback reached the traced port",
		 .next = "Check --port and --path. Run `hooklag probe URL` from outside to test DNS, the load balancer and the certificate."},
	[CAUSE_CANNOT_SEE] =
		{"cannot_see", "there is traffic that hooklag could not read",
		 .next = "Run `hooklag doctor --port N` to see what cannot be read and why. Tracing a proxy that terminates TLS in front of the app usually solves it."},
	[CAUSE_PROVIDER_LATE] =
		{"provider_late", "callbacks were already late when they reached this host",
		 .next = "Run `hooklag reconcile` on the gateway's delivery log to rule out earlier attempts that were refused elsewhere, then send its output to the provider."},
	[CAUSE_FIREWALL_DROP] =
		{"firewall_drop", "this host's firewall dropped connections",
		 .next = "Compare these addresses with the provider's published ones, and update the allow-list (`nft list ruleset`)."},
	[CAUSE_EDGE_REJECTS] =
		{"edge_rejects", "the proxy refused callbacks before the app saw them",
		 .next = "Exempt the callback path from the proxy's WAF, rate limit, allow-list or redirect. Each refusal costs one of the provider's back-offs, often minutes."},
	[CAUSE_TLS_FAILING] =
		{"tls_failing", "TLS handshakes failed",
		 .next = "Run `hooklag probe URL` to check the certificate's chain, name and expiry, then compare TLS versions and ciphers with the provider's."},
	[CAUSE_TLS_SLOW] =
		{"tls_slow", "TLS handshakes were slow",
		 .next = "Run `hooklag probe URL` from outside. If its handshake is quick, the sender or its network is slow; if not, check the server's CPU and packet loss."},
	[CAUSE_SENDER_SLOW] =
		{"sender_slow", "the sender, or the network, was slow to deliver the request",
		 .next = "This host was waiting for bytes. Check packet loss and any CDN or balancer in front, then give the provider these addresses and times."},
	[CAUSE_EDGE_STALLED] =
		{"edge_stalled", "the proxy was stalled or saturated",
		 .next = "Check the proxy's workers: CPU use and limits, worker and connection counts, and anything that blocks them, such as a slow log disk."},
	[CAUSE_PROXY_HOLDING] =
		{"proxy_holding", "the proxy held callbacks before forwarding them",
		 .next = "Look for a rate limit that delays (nginx limit_req), a connection cap (HAProxy maxconn), or a WAF or auth subrequest on the callback path."},
	[CAUSE_UPSTREAM_FAILING] =
		{"upstream_failing", "an upstream of the proxy is dead or hung",
		 .next = "Restart that upstream or take it out of the pool, and shorten the proxy's timeouts so that it moves on sooner."},
	[CAUSE_REMOTE_SLOW] =
		{"remote_slow", "the time went behind the proxy, where hooklag could not follow",
		 .next = "Run `hooklag trace` on the upstream's own host and port to tell its queue from its handler."},
	[CAUSE_APP_QUEUE] =
		{"app_queue", "callbacks waited for a free worker in the app",
		 .next = "Add workers, or give callbacks a pool of their own. If one path holds the workers, speed it up or move it to another pool."},
	[CAUSE_HANDLER_CPU] =
		{"handler_cpu", "the handler was busy computing",
		 .next = "Profile the app (`perf top -p PID`): look for garbage collection, a cold start or a costly signature check.",
		 .holds_workers = true},
	[CAUSE_HANDLER_STARVED] =
		{"handler_starved", "the handler was ready to run but got no CPU",
		 .next = "Check the app's CPU quota (nr_throttled in its cgroup's cpu.stat) and what else runs on its cores.",
		 .holds_workers = true},
	[CAUSE_HANDLER_DOWNSTREAM] =
		{"handler_downstream", "the handler waited on another service",
		 .next = "Look at that service: a row lock or slow query in a database, or a slow API. Acknowledge first, and make the call from a queue.",
		 .holds_workers = true},
	[CAUSE_HANDLER_BLOCKED] =
		{"handler_blocked", "the handler slept on a lock, a timer or the disk",
		 .next = "Take a thread dump during a slow callback. Look for a mutex, an exhausted connection pool, a sleep or a slow disk.",
		 .holds_workers = true},
	[CAUSE_HANDLER_SLOW] =
		{"handler_slow", "the app was slow to handle callbacks",
		 .next = "Profile these paths with the runtime's own tools. If the work has to be slow, acknowledge first and do it from a queue.",
		 .holds_workers = true},
	[CAUSE_NOT_ACKED] =
		{"not_acked",
		 "the app did not acknowledge callbacks, so the provider will send them again",
		 .next = "Read the app's log: 401 is usually a wrong signing key, and 500 a crash. With a 200, the body is not the one that the provider requires."},
	[CAUSE_DUPLICATES] =
		{"duplicates", "events that were already acknowledged came again",
		 .next = "Make sure that the handler is idempotent. Check for an endpoint registered twice, and whether the acknowledgement reaches the provider in time."},
	[CAUSE_ASYNC_BACKLOG] =
		{"async_backlog", "callbacks were acknowledged, then waited in the app's job queue",
		 .next = "Check the queue's depth and its consumers. Add consumers, or give payment jobs a queue of their own."},
	[CAUSE_VISIBLE_LATE] =
		{"visible_late", "orders were handled, but became visible late",
		 .next = "Check replica lag, cache lifetimes, and whatever tells the customer's page of the change."},
	[CAUSE_INSTANCE_SLOW] =
		{"instance_slow", "one host is slower than the others",
		 .next = "Take that host out of the balancer, then follow its own finding below."},
	[CAUSE_CLOCK_DRIFT] =
		{"clock_drift", "a clock is wrong, and so is every lag taken from it",
		 .next = "Confirm with `hooklag clock --ntp SERVER` on that host, and restart its NTP daemon. Segments use the monotonic clock, and are still right."},
	[CAUSE_ZONE_MISMATCH] =
		{"zone_mismatch", "times are off by whole hours, which is a time zone and no delay",
		 .next = "Give --zone the zone that the sender writes its times in, and check that the app reads them in it too. If one host alone is off, its clock was set to local time."},
};
ARRAY_COVERS(catalogue_causes, CAUSE_COUNT);

const char *cause_name(enum cause cause)
{
	return catalogue_causes[cause].name;
}

const char *cause_meaning(enum cause cause)
{
	return catalogue_causes[cause].meaning;
}

/* A retry is late because an earlier attempt failed, so only a first attempt can blame the sender.
 */
static int64_t first_attempt_lag_us(const struct callback *c, int64_t from_at, int64_t to_at)
{
	return c->attempt <= 1 ? lags_between_us(from_at, to_at) : NUMBER_NULL;
}

static int64_t measure_sent_late(const struct callback *c)
{
	return first_attempt_lag_us(c, c->paid_at, c->sent_at);
}

static int64_t measure_attempt_late(const struct callback *c)
{
	return c->sent_at == NUMBER_NULL ? first_attempt_lag_us(c, c->paid_at, c->attempt_sent_at)
					 : NUMBER_NULL;
}

static int64_t measure_arrived_late(const struct callback *c)
{
	return first_attempt_lag_us(c, c->sent_at != NUMBER_NULL ? c->sent_at : judge_sent_at(c),
				    c->arrived_at);
}

static int64_t measure_done_late(const struct callback *c)
{
	return c->handled_by == HANDLED_BY_PROBE ? lags_between_us(c->replied_at, c->handled_at)
						 : NUMBER_NULL;
}

static int64_t measure_visible_late(const struct callback *c)
{
	return lags_between_us(c->handled_at, c->visible_at);
}

#define SEGMENT .limit_us = 250000, .margin_us = 50000
#define LOCAL_SEGMENT SEGMENT, .local = true
#define KIND_OF(segment) LOCAL_SEGMENT, .is_kind = true, .kind_of = (segment)
#define AFTER_REPLY .limit_us = 500000, .margin_us = 100000, .population = POPULATION_EVENTS
/* Senders' times are often whole seconds, and a healthy provider takes a few. */
#define SENDER_LAG                                                                                 \
	.limit_us = 5 * SECOND_US, .margin_us = 2 * SECOND_US, .population = POPULATION_EVENTS
/* No provider retries sooner than WeChat Pay, after 15 s. */
#define RETRIED .cost_us = (15 * SECOND_US)
/* TCP resends a SYN after 1 s. */
#define CONNECTION(outcome)                                                                        \
	.cost_us = SECOND_US, .population = POPULATION_CONNECTIONS, .connection = (outcome)
#define OR_SCANNERS                                                                                \
	.scanners_cause = true, .caveat = "A connection that bore no request may be a scanner's."

const struct symptom_rule catalogue_symptoms[] = {
	[SEGMENT_TCP] = {CAUSE_SENDER_SLOW, SUBJECT_PEER, "were slow to connect (tcp)", SEGMENT},
	[SEGMENT_EDGE_BACKLOG] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
				  "waited for the proxy to accept them (edge_backlog)",
				  LOCAL_SEGMENT},
	[SEGMENT_TLS] = {CAUSE_TLS_SLOW, SUBJECT_PEER, "had a slow handshake (tls)", LOCAL_SEGMENT},
	[SEGMENT_SENDER] = {CAUSE_SENDER_SLOW, SUBJECT_PEER,
			    "started late on an open connection (sender)", SEGMENT},
	[SEGMENT_EDGE_WAIT] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
			       "lay unread by the proxy (edge_wait)", LOCAL_SEGMENT},
	[SEGMENT_UPLOAD] = {CAUSE_SENDER_SLOW, SUBJECT_PEER, "were slow to arrive in full (upload)",
			    SEGMENT},
	[SEGMENT_PROXY] = {CAUSE_PROXY_HOLDING, SUBJECT_PATH,
			   "were read by the proxy and then held (proxy)", LOCAL_SEGMENT},
	[SEGMENT_FAILOVER] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
			      "lost time on an upstream that failed (failover)", LOCAL_SEGMENT},
	[SEGMENT_CONNECT] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
			     "waited for a connection to the upstream (connect)", LOCAL_SEGMENT},
	[SEGMENT_REMOTE] = {CAUSE_REMOTE_SLOW, SUBJECT_UPSTREAM,
			    "waited for the upstream's answer (remote)", LOCAL_SEGMENT},
	[SEGMENT_APP_BACKLOG] = {CAUSE_APP_QUEUE, SUBJECT_HOLDER,
				 "waited for the app to accept them (app_backlog)", LOCAL_SEGMENT},
	[SEGMENT_APP_WAIT] = {CAUSE_APP_QUEUE, SUBJECT_HOLDER,
			      "were accepted by the app and lay unread (app_wait)", LOCAL_SEGMENT},
	[SEGMENT_DISPATCH] = {CAUSE_HANDLER_SLOW, SUBJECT_PATH,
			      "were slow in the framework, before the handler (dispatch)",
			      LOCAL_SEGMENT},
	[SEGMENT_HANDLER] = {CAUSE_HEALTHY, SUBJECT_PATH, "were slow in the handler",
			     LOCAL_SEGMENT},
	[SEGMENT_REPLY] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
			   "had their answer wait in the proxy (reply)", LOCAL_SEGMENT},
	[SEGMENT_DOWNLOAD] = {CAUSE_SENDER_SLOW, SUBJECT_PEER,
			      "had their answer wait for the sender to read it (download)",
			      SEGMENT},

	[SYMPTOM_SENT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "were first sent long after the payment, by the provider's own times", SENDER_LAG,
		 .measure = measure_sent_late},
	[SYMPTOM_ATTEMPT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "were sent long after the payment, with no earlier attempt seen", SENDER_LAG,
		 .caveat = "An earlier attempt may have failed where hooklag was not tracing.",
		 .measure = measure_attempt_late, .retry_explains = true},
	[SYMPTOM_ARRIVED_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "arrived long after the sender's time in them, with no earlier attempt seen",
		 SENDER_LAG,
		 .caveat =
			 "An attempt that failed elsewhere looks the same, and so does a fast clock here.",
		 .measure = measure_arrived_late, .retry_explains = true},
	[SYMPTOM_DONE_LATE] = {CAUSE_ASYNC_BACKLOG, SUBJECT_PATH,
			       "were done long after they were answered", AFTER_REPLY,
			       .measure = measure_done_late},
	[SYMPTOM_VISIBLE_LATE] = {CAUSE_VISIBLE_LATE, SUBJECT_PATH,
				  "became visible long after they were handled", AFTER_REPLY,
				  .measure = measure_visible_late},

	[SYMPTOM_CPU] = {CAUSE_HANDLER_CPU, SUBJECT_PATH,
			 "were slow in the handler, mostly on the CPU", KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_RUNQUEUE] = {CAUSE_HANDLER_STARVED, SUBJECT_PATH,
			      "were slow in the handler, mostly waiting for a CPU",
			      KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_DOWNSTREAM] = {CAUSE_HANDLER_DOWNSTREAM, SUBJECT_DOWNSTREAM,
				"were slow in the handler, mostly waiting on a socket",
				KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_BLOCKED] = {CAUSE_HANDLER_BLOCKED, SUBJECT_PATH,
			     "were slow in the handler, mostly asleep, and not on a socket",
			     KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_UNSPLIT] =
		{CAUSE_HANDLER_SLOW, SUBJECT_PATH,
		 "were slow in the handler, with no one thread to break the time down by",
		 KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_UNJOINED] =
		{CAUSE_REMOTE_SLOW, SUBJECT_PATH, "were slow after the proxy had read them",
		 KIND_OF(SEGMENT_REMOTE),
		 .caveat =
			 "Identical requests were in flight together, so the proxy's time cannot be told from the app's."},

	[SYMPTOM_REJECTED] = {CAUSE_EDGE_REJECTS, SUBJECT_ANSWER, "were refused by the proxy",
			      RETRIED},
	[SYMPTOM_BAD_GATEWAY] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
				 "got a 5xx from the proxy, as no upstream answered", RETRIED},
	[SYMPTOM_NOT_ACKED] = {CAUSE_NOT_ACKED, SUBJECT_ANSWER, "were not acknowledged", RETRIED},
	[SYMPTOM_DUPLICATE] = {CAUSE_DUPLICATES, SUBJECT_PROVIDER,
			       "repeated an event that the app had acknowledged",
			       .population = POPULATION_EVENTS},
	[SYMPTOM_EARLY] = {CAUSE_HEALTHY, SUBJECT_PROVIDER, "arrived before they were sent",
			   .population = POPULATION_EVENTS},
	[SYMPTOM_TLS_FAILED] = {CAUSE_TLS_FAILING, SUBJECT_PEER, "failed their TLS handshake",
				CONNECTION(CONNECTION_TLS_FAILED), OR_SCANNERS},
	[SYMPTOM_DROPPED] = {CAUSE_FIREWALL_DROP, SUBJECT_PEER, "were dropped by the firewall",
			     CONNECTION(CONNECTION_FIREWALL_DROP), OR_SCANNERS},
	[SYMPTOM_OVERFLOW] = {CAUSE_APP_QUEUE, SUBJECT_PEER, "overflowed a full accept queue",
			      CONNECTION(CONNECTION_BACKLOG_OVERFLOW)},
};
ARRAY_COVERS(catalogue_symptoms, SYMPTOM_COUNT);

const enum symptom catalogue_handler_kinds[] = {
	[HANDLER_CPU] = SYMPTOM_CPU,
	[HANDLER_RUNQUEUE] = SYMPTOM_RUNQUEUE,
	[HANDLER_DOWNSTREAM] = SYMPTOM_DOWNSTREAM,
	[HANDLER_BLOCKED] = SYMPTOM_BLOCKED,
};
ARRAY_COVERS(catalogue_handler_kinds, HANDLER_PART_COUNT);

static bool tried_upstream(const struct callback *c)
{
	return c->hop_count > 1 || c->segment_us[SEGMENT_CONNECT] != NUMBER_NULL ||
	       c->segment_us[SEGMENT_FAILOVER] != NUMBER_NULL;
}

enum symptom catalogue_failure(const struct callback *c, bool slow)
{
	if (!judge_is_failure(c))
		return SYMPTOM_NONE;
	/* Where the sender or the proxy gave up on a slow segment, that segment is the cause. */
	if (judge_is_unanswered(c)) {
		if (slow)
			return SYMPTOM_NONE;
		if (c->outcome == OUTCOME_NO_REPLY && c->hop_count == 1 &&
		    c->hops[0].role == ROLE_PROXY)
			return SYMPTOM_REJECTED;
		return SYMPTOM_NOT_ACKED;
	}
	if (c->answered_by != ANSWERED_BY_EDGE || c->status < 300)
		return SYMPTOM_NOT_ACKED;
	if (slow && (c->status == 504 || c->status == 408))
		return SYMPTOM_NONE;
	/* A 503 with no upstream try is nginx's limit_req or limit_conn. */
	if (c->status == 502 || c->status == 504 || (c->status >= 500 && tried_upstream(c)))
		return SYMPTOM_BAD_GATEWAY;
	return SYMPTOM_REJECTED;
}
