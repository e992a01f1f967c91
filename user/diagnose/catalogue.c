#include "diagnose/catalogue.h"

#include "base/array.h"
#include "base/time.h"
#include "diagnose/lags.h"
#include "record/judge.h"

const struct
	cause_rule
		catalogue_causes
			[] =
				{
					[CAUSE_HEALTHY] =
						{"healthy",
						 "nothing traced here made callbacks late",
						 .next = "If a payment is still late, find it with `hooklag show ID FILE`, or check the gateway's delivery log with `hooklag reconcile`."},
					[CAUSE_NO_TRAFFIC] =
						{"no_traffic",
						 "no callback reached the traced port",
						 .next = "Check --port and --path. Run `hooklag probe URL` from outside to test DNS, the load balancer and the certificate."},
					[CAUSE_CANNOT_SEE] =
						{"cannot_see",
						 "there is traffic that hooklag could not read",
						 .next = "Run `hooklag doctor --port N` to see what cannot be read and why. Tracing a proxy that terminates TLS in front of the app usually solves it."},
					[CAUSE_PROVIDER_LATE] =
						{"provider_late",
						 "callbacks were already late when they reached this host",
						 .next = "Run `hooklag reconcile` on the gateway's delivery log to rule out earlier attempts that were refused elsewhere, then send its output to the provider."},
					[CAUSE_FIREWALL_DROP] =
						{"firewall_drop",
						 "this host's firewall dropped connections",
						 .next = "Compare these addresses with the provider's published ones, and update the allow-list (`nft list ruleset`)."},
					[CAUSE_EDGE_REJECTS] =
						{"edge_rejects",
						 "the proxy refused callbacks before the app saw them",
						 .next = "Find these requests in the proxy's error log, and exempt the callback path from the rule that refused them."},
					[CAUSE_TLS_FAILING] =
						{"tls_failing", "TLS handshakes failed",
						 .next = "Run `hooklag probe URL` to check the certificate's chain, name and expiry, then compare TLS versions and ciphers with the provider's."},
					[CAUSE_TLS_SLOW] =
						{"tls_slow", "TLS handshakes were slow",
						 .next = "Run `hooklag probe URL` from outside. If its handshake is quick, the sender or its network is slow; if not, check the server's CPU and packet loss."},
					[CAUSE_SENDER_SLOW] =
						{"sender_slow",
						 "this host was waiting for the sender, or the network to it",
						 .next = "This host was waiting for bytes. Check packet loss and any CDN or balancer in front, then give the provider these addresses and times."},
					[CAUSE_EDGE_STALLED] =
						{"edge_stalled",
						 "the proxy was stalled or saturated",
						 .next = "Check the proxy's workers: CPU use and limits, worker and connection counts, and anything that blocks them, such as a slow log disk."},
					[CAUSE_PROXY_HOLDING] =
						{"proxy_holding",
						 "the proxy held callbacks before forwarding them",
						 .next = "Look for a rate limit that delays (nginx limit_req), a connection cap (HAProxy maxconn), or a WAF or auth subrequest on the callback path."},
					[CAUSE_UPSTREAM_FAILING] =
						{"upstream_failing",
						 "the proxy could not get a timely answer from an upstream",
						 .next = "The proxy's error log says what it saw of that upstream. Take it out of the pool until that is mended."},
					[CAUSE_REMOTE_SLOW] =
						{"remote_slow",
						 "the time went behind the proxy, where hooklag could not follow",
						 .next = "Run `hooklag doctor --port N` to see what stands behind the proxy, and why it was not followed."},
					[CAUSE_APP_QUEUE] =
						{"app_queue",
						 "callbacks waited for the app to take them",
						 .next = "Find out what the app's workers do meanwhile, from its status page or a thread dump. More workers help only if all of them are busy with requests."},
					[CAUSE_HANDLER_CPU] =
						{"handler_cpu", "the handler was busy computing",
						 .next = "Profile the app (`perf top -p PID`): look for garbage collection, a cold start or a costly signature check.",
						 .holds_workers = true},
					[CAUSE_HANDLER_STARVED] =
						{"handler_starved",
						 "the handler was ready to run but got no CPU",
						 .next = "Check the app's CPU quota (nr_throttled in its cgroup's cpu.stat) and what else runs on its cores.",
						 .holds_workers = true},
					[CAUSE_HANDLER_DOWNSTREAM] =
						{"handler_downstream",
						 "the handler waited on another service",
						 .next = "Look at that service: a row lock or slow query in a database, or a slow API. Acknowledge first, and make the call from a queue.",
						 .holds_workers = true},
					[CAUSE_HANDLER_BLOCKED] =
						{"handler_blocked",
						 "the handler's thread was asleep", .next = "Take a thread dump during a slow callback. Look for a mutex, an exhausted connection pool, a sleep, a slow disk, a child process, or a call that another thread or an event loop makes for it.",
						 .holds_workers = true},
					[CAUSE_HANDLER_SLOW] =
						{"handler_slow",
						 "the app was slow to handle callbacks",
						 .next = "Profile these paths with the runtime's own tools. If the work has to be slow, acknowledge first and do it from a queue.",
						 .holds_workers = true},
					[CAUSE_NOT_ACKED] =
						{"not_acked",
						 "callbacks were not acknowledged, so their payments wait for a retry",
						 .next = "Find these requests in the app's log, to see why it gave that answer."},
					[CAUSE_DUPLICATES] =
						{"duplicates",
						 "events that were already acknowledged came again",
						 .next = "Make sure that the handler is idempotent. Check for an endpoint registered twice, and whether the acknowledgement reaches the provider in time."},
					[CAUSE_ASYNC_BACKLOG] =
						{"async_backlog",
						 "callbacks were acknowledged long before their work was done",
						 .next = "Check the job queue's depth, and how long a job takes. Add consumers, or give payment jobs a queue of their own."},
					[CAUSE_VISIBLE_LATE] =
						{"visible_late",
						 "orders were handled, but became visible late",
						 .next = "Check replica lag, cache lifetimes, and whatever tells the customer's page of the change."},
					[CAUSE_INSTANCE_SLOW] =
						{"instance_slow",
						 "one host is slower than the others",
						 .next = "Take that host out of the balancer until the cause is mended."},
					[CAUSE_CLOCK_DRIFT] =
						{"clock_drift",
						 "a clock is wrong, and so is every lag taken from it",
						 .next = "Confirm with `hooklag clock --ntp SERVER` on that host, and restart its NTP daemon. Segments use the monotonic clock, and are still right."},
					[CAUSE_ZONE_MISMATCH] =
						{"zone_mismatch",
						 "times are off by whole hours, as a wrong time zone makes them",
						 .next = "Check with `hooklag clock --ntp SERVER` whether that host's clock is set to local time. If it is right, the sender labels its times with the wrong zone."},
					[CAUSE_BALANCER_SLOW] =
						{"balancer_slow",
						 "a balancer in front says that it took callbacks long before they came here",
						 .next = "Confirm it in the balancer's own log or metrics. Look at its queue, its connection limit for this host, and its retries on other hosts."},
					[CAUSE_NETWORK_LOSS] =
						{"network_loss",
						 "packets were lost between the sender and this host",
						 .next = "Check the path for loss, with `mtr` or `ss -ti`. If small packets pass and full-size ones do not, a hop with a smaller MTU drops them and sends no ICMP: lower the MTU, or clamp the TCP MSS."},
					[CAUSE_CONNECTION_REUSE] =
						{"connection_reuse",
						 "the proxy reused a connection that the app was not ready to read",
						 .next = "Compare how long the proxy and the app each keep a connection between them open."},
					[CAUSE_APP_PAUSED] =
						{"app_paused",
						 "the app's whole process stood still",
						 .next = "Look for a garbage collection, a stop signal or a frozen container at these times."},
					[CAUSE_OVERDUE] =
						{"overdue",
						 "callbacks are overdue, and no cause is established",
						 .next = "See what each open callback waits on. `hooklag doctor --port N` checks the servers' queues."},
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

static int64_t measure_gap(const struct callback *c)
{
	return c->gap_us;
}

#define SEGMENT .limit_us = 250000, .margin_us = 50000
#define LOCAL_SEGMENT SEGMENT, .local = true
#define KIND_OF(segment) LOCAL_SEGMENT, .is_kind = true, .kind_of = (segment)
#define STALL KIND_OF(SEGMENT_APP_WAIT), .is_stall = true
#define AFTER_REPLY .limit_us = 500000, .margin_us = 100000, .population = POPULATION_EVENTS
/* Senders' times are often whole seconds, and a healthy provider takes a few. */
#define SENDER_LAG                                                                                 \
	.limit_us = 5 * SECOND_US, .margin_us = 2 * SECOND_US, .population = POPULATION_EVENTS
/* A failure costs the wait for its retry, and at least as much as a failed connection. */
#define RETRIED .cost_us = SECOND_US, .is_retried = true
/* TCP resends a SYN after 1 s. */
#define CONNECTION(outcome)                                                                        \
	.cost_us = SECOND_US, .population = POPULATION_CONNECTIONS, .connection = (outcome)
#define OR_STRANGERS                                                                               \
	.strangers_cause = true,                                                                   \
	.caveat = "A connection that bore no request may not be a provider's."

const struct symptom_rule catalogue_symptoms[] = {
	[SEGMENT_TCP] = {CAUSE_SENDER_SLOW, SUBJECT_PEER, "{was|were} slow to connect (tcp)",
			 SEGMENT},
	[SEGMENT_EDGE_BACKLOG] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
				  "waited for the proxy to accept {it|them} (edge_backlog)",
				  LOCAL_SEGMENT},
	[SEGMENT_TLS] = {CAUSE_TLS_SLOW, SUBJECT_PEER, "had a slow handshake (tls)", LOCAL_SEGMENT},
	[SEGMENT_SENDER] = {CAUSE_SENDER_SLOW, SUBJECT_PEER,
			    "started late on an open connection (sender)", SEGMENT},
	[SEGMENT_EDGE_WAIT] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
			       "lay unread by the proxy (edge_wait)", LOCAL_SEGMENT},
	[SEGMENT_UPLOAD] = {CAUSE_SENDER_SLOW, SUBJECT_PEER,
			    "{was|were} slow to arrive in full (upload)", SEGMENT},
	[SEGMENT_PROXY] = {CAUSE_PROXY_HOLDING, SUBJECT_PATH,
			   "{was|were} read by the proxy and then held (proxy)", LOCAL_SEGMENT},
	[SEGMENT_FAILOVER] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
			      "lost time on an upstream that failed (failover)", LOCAL_SEGMENT},
	[SEGMENT_CONNECT] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
			     "waited for a connection to the upstream (connect)", LOCAL_SEGMENT},
	[SEGMENT_REMOTE] = {CAUSE_REMOTE_SLOW, SUBJECT_UPSTREAM,
			    "waited for the upstream's answer (remote)", LOCAL_SEGMENT},
	[SEGMENT_APP_BACKLOG] = {CAUSE_APP_QUEUE, SUBJECT_HOLDER,
				 "waited for the app to accept {it|them} (app_backlog)",
				 LOCAL_SEGMENT},
	[SEGMENT_APP_WAIT] = {CAUSE_APP_QUEUE, SUBJECT_HOLDER,
			      "{was|were} accepted by the app and lay unread (app_wait)",
			      LOCAL_SEGMENT},
	[SEGMENT_DISPATCH] = {CAUSE_HANDLER_SLOW, SUBJECT_PATH,
			      "{was|were} slow in the framework, before the handler (dispatch)",
			      LOCAL_SEGMENT},
	[SEGMENT_HANDLER] = {CAUSE_HEALTHY, SUBJECT_PATH, "{was|were} slow in the handler",
			     LOCAL_SEGMENT},
	[SEGMENT_REPLY] = {CAUSE_EDGE_STALLED, SUBJECT_PATH,
			   "had {its|their} answer wait in the proxy (reply)", LOCAL_SEGMENT},
	[SEGMENT_DOWNLOAD] = {CAUSE_SENDER_SLOW, SUBJECT_PEER,
			      "had {its|their} answer wait for the sender to read it (download)",
			      SEGMENT},

	[SYMPTOM_SENT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "{was|were} first sent long after the payment, by the provider's own times",
		 SENDER_LAG, .measure = measure_sent_late},
	[SYMPTOM_ATTEMPT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "{was|were} sent long after the payment, with no earlier attempt seen", SENDER_LAG,
		 .caveat = "They are late, or retries of attempts that were not seen.",
		 .measure = measure_attempt_late, .retry_explains = true},
	[SYMPTOM_ARRIVED_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "arrived long after the sender's time in {it|them}, with no earlier attempt seen",
		 SENDER_LAG,
		 .caveat =
			 "They are late, or retries of attempts that were not seen. A fast clock here looks the same.",
		 .measure = measure_arrived_late, .retry_explains = true},
	[SYMPTOM_DONE_LATE] = {CAUSE_ASYNC_BACKLOG, SUBJECT_PATH,
			       "{was|were} done long after {it was|they were} answered",
			       AFTER_REPLY, .measure = measure_done_late},
	[SYMPTOM_VISIBLE_LATE] = {CAUSE_VISIBLE_LATE, SUBJECT_PATH,
				  "became visible long after {it was|they were} handled",
				  AFTER_REPLY, .measure = measure_visible_late},

	[SYMPTOM_CPU] = {CAUSE_HANDLER_CPU, SUBJECT_PATH,
			 "{was|were} slow in the handler, mostly on the CPU",
			 KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_RUNQUEUE] = {CAUSE_HANDLER_STARVED, SUBJECT_PATH,
			      "{was|were} slow in the handler, mostly waiting for a CPU",
			      KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_DOWNSTREAM] =
		{CAUSE_HANDLER_DOWNSTREAM, SUBJECT_DOWNSTREAM,
		 "{was|were} slow in the handler, mostly waiting on a socket, in calls that were seen to be its own",
		 KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_BLOCKED] =
		{CAUSE_HANDLER_BLOCKED, SUBJECT_PATH,
		 "{was|were} slow in the handler, mostly asleep, with no wait on a socket seen",
		 KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_UNSPLIT] =
		{CAUSE_HANDLER_SLOW, SUBJECT_PATH,
		 "{was|were} slow in the handler, with no one thread to break the time down by",
		 KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_UNJOINED] =
		{CAUSE_REMOTE_SLOW, SUBJECT_PATH,
		 "{was|were} slow after the proxy had read {it|them}", KIND_OF(SEGMENT_REMOTE),
		 .caveat =
			 "Identical requests were in flight together, so the proxy's time cannot be told from the app's."},

	[SYMPTOM_REJECTED] = {CAUSE_EDGE_REJECTS, SUBJECT_ANSWER, "{was|were} refused by the proxy",
			      RETRIED},
	[SYMPTOM_BAD_GATEWAY] = {CAUSE_UPSTREAM_FAILING, SUBJECT_UPSTREAM,
				 "got a 5xx from the proxy in place of the upstream's answer",
				 RETRIED},
	[SYMPTOM_NOT_ACKED] = {CAUSE_NOT_ACKED, SUBJECT_ANSWER, "{was|were} not acknowledged",
			       RETRIED},
	[SYMPTOM_DUPLICATE] = {CAUSE_DUPLICATES, SUBJECT_ACK,
			       "repeated an event that the app had acknowledged",
			       .population = POPULATION_EVENTS},
	[SYMPTOM_EARLY] = {CAUSE_HEALTHY, SUBJECT_PROVIDER,
			   "arrived before {it was|they were} sent",
			   .population = POPULATION_EVENTS},
	[SYMPTOM_TLS_FAILED] = {CAUSE_TLS_FAILING, SUBJECT_PEER, "failed {its|their} TLS handshake",
				CONNECTION(CONNECTION_TLS_FAILED), OR_STRANGERS},
	[SYMPTOM_DROPPED] = {CAUSE_FIREWALL_DROP, SUBJECT_PEER,
			     "{was|were} dropped by the firewall",
			     CONNECTION(CONNECTION_FIREWALL_DROP), OR_STRANGERS},
	[SYMPTOM_OVERFLOW] = {CAUSE_APP_QUEUE, SUBJECT_PEER, "overflowed a full accept queue",
			      CONNECTION(CONNECTION_BACKLOG_OVERFLOW)},

	[SYMPTOM_BALANCER] =
		{CAUSE_BALANCER_SLOW, SUBJECT_PEER,
		 "came long after the time in {its|their} X-Request-Start or X-Queue-Start header",
		 SEGMENT,
		 .caveat =
			 "The kernel did not measure this: the header is by another clock, and can be forged. A balancer with a slow clock looks the same.",
		 .measure = judge_balancer_wait_us, .is_hearsay = true},
	[SYMPTOM_GAP] = {CAUSE_NETWORK_LOSS, SUBJECT_PEER,
			 "waited for lost packets of the request to be sent again (gap)", SEGMENT,
			 .measure = measure_gap},
	[SYMPTOM_RESENT] = {CAUSE_NETWORK_LOSS, SUBJECT_PEER,
			    "waited on the network while packets were retransmitted", SEGMENT,
			    .is_kind = true, .kind_of = SEGMENT_TLS},
	[SYMPTOM_PACKETS_LOST] = {CAUSE_NETWORK_LOSS, SUBJECT_PEER,
				  "ended with bytes still missing",
				  CONNECTION(CONNECTION_PACKETS_LOST), OR_STRANGERS},
	/* Browsers open connections in advance, and leave many of them unused. */
	[SYMPTOM_NO_REQUEST] =
		{CAUSE_NETWORK_LOSS, SUBJECT_PEER, "finished TLS and never delivered a request",
		 CONNECTION(CONNECTION_NO_REQUEST), .share = 0.5, .strangers_cause = true,
		 .browsers_cause = true,
		 .caveat = "A browser or a health check that has nothing to send looks the same."},
	/* The race is narrow, so the fault never touches many callbacks. */
	[SYMPTOM_STALE_CONNECTION] =
		{CAUSE_CONNECTION_REUSE, SUBJECT_UPSTREAM,
		 "failed as the upstream closed a kept-alive connection just when the proxy reused it",
		 RETRIED, .share = 0.002},
	[SYMPTOM_PINNED] =
		{CAUSE_CONNECTION_REUSE, SUBJECT_UPSTREAM,
		 "lay unread on a reused connection while other workers were idle (app_wait)",
		 KIND_OF(SEGMENT_APP_WAIT)},

	[SYMPTOM_INFERRED] =
		{CAUSE_HANDLER_DOWNSTREAM, SUBJECT_DOWNSTREAM,
		 "{was|were} slow in the handler, mostly while the app waited for another service's answer",
		 KIND_OF(SEGMENT_HANDLER),
		 .caveat =
			 "That these calls were the callbacks' own is inferred from their timing, as no one thread ties them together."},
	[SYMPTOM_CHILD] = {CAUSE_HANDLER_BLOCKED, SUBJECT_CHILD,
			   "{was|were} slow in the handler, mostly waiting for a child process",
			   KIND_OF(SEGMENT_HANDLER)},
	[SYMPTOM_PAUSED] = {CAUSE_APP_PAUSED, SUBJECT_PATH,
			    "waited while the app's process stood still", STALL},
	[SYMPTOM_THROTTLED] =
		{CAUSE_HANDLER_STARVED, SUBJECT_PATH,
		 "waited while the app's cgroup was throttled, being out of CPU quota", STALL},
	[SYMPTOM_HELD] =
		{CAUSE_APP_QUEUE, SUBJECT_HOLDER,
		 "{was|were} read by the app, and then waited while the thread that answered did other work",
		 STALL},
};
ARRAY_COVERS(catalogue_symptoms, SYMPTOM_COUNT);

const enum symptom catalogue_handler_kinds[] = {
	[HANDLER_CPU] = SYMPTOM_CPU,
	[HANDLER_RUNQUEUE] = SYMPTOM_RUNQUEUE,
	[HANDLER_DOWNSTREAM] = SYMPTOM_DOWNSTREAM,
	[HANDLER_BLOCKED] = SYMPTOM_BLOCKED,
	[SHARE_INFERRED] = SYMPTOM_INFERRED,
	[SHARE_CHILD] = SYMPTOM_CHILD,
	[SHARE_UNKNOWN] = SYMPTOM_UNSPLIT,
};
ARRAY_COVERS(catalogue_handler_kinds, SHARE_COUNT);
