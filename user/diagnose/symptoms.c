#include "diagnose/symptoms.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/time.h"
#include "base/utf8.h"
#include "record/judge.h"
#include "record/names.h"

#define SEGMENT .limit_us = 250000, .margin_us = 50000
#define LOCAL_SEGMENT SEGMENT, .local = true
#define AFTER_REPLY .limit_us = 500000, .margin_us = 100000, .population = POPULATION_EVENTS
/* Senders' times are often whole seconds, and a healthy provider takes a few. */
#define SENDER_LAG                                                                                 \
	.limit_us = 5 * SECOND_US, .margin_us = 2 * SECOND_US, .population = POPULATION_EVENTS
/* No provider retries sooner than WeChat Pay's 15 s, and TCP resends a SYN after 1 s. */
#define RETRIED .cost_us = (15 * SECOND_US)
#define CONNECTION .cost_us = SECOND_US, .population = POPULATION_CONNECTIONS

static const char strangers[] = "A connection that bore no request may be a scanner's.";

const struct symptom_rule symptom_rules[SYMPTOM_COUNT] = {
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

	[SYMPTOM_SENT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "were first sent long after the payment, by the provider's own times", SENDER_LAG},
	[SYMPTOM_ATTEMPT_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "were sent long after the payment, with no earlier attempt seen", SENDER_LAG,
		 .caveat = "An earlier attempt may have failed where hooklag was not tracing."},
	[SYMPTOM_ARRIVED_LATE] =
		{CAUSE_PROVIDER_LATE, SUBJECT_PROVIDER,
		 "arrived long after the sender's time in them, with no earlier attempt seen",
		 SENDER_LAG,
		 .caveat =
			 "An attempt that failed elsewhere looks the same, and so does a fast clock here."},
	[SYMPTOM_DONE_LATE] = {CAUSE_ASYNC_BACKLOG, SUBJECT_PATH,
			       "were done long after they were answered", AFTER_REPLY},
	[SYMPTOM_VISIBLE_LATE] = {CAUSE_VISIBLE_LATE, SUBJECT_PATH,
				  "became visible long after they were handled", AFTER_REPLY},

	[SYMPTOM_CPU] = {CAUSE_HANDLER_CPU, SUBJECT_PATH,
			 "were slow in the handler, mostly on the CPU", LOCAL_SEGMENT},
	[SYMPTOM_RUNQUEUE] = {CAUSE_HANDLER_STARVED, SUBJECT_PATH,
			      "were slow in the handler, mostly waiting for a CPU", LOCAL_SEGMENT},
	[SYMPTOM_DOWNSTREAM] = {CAUSE_HANDLER_DOWNSTREAM, SUBJECT_DOWNSTREAM,
				"were slow in the handler, mostly waiting on a socket",
				LOCAL_SEGMENT},
	[SYMPTOM_BLOCKED] = {CAUSE_HANDLER_BLOCKED, SUBJECT_PATH,
			     "were slow in the handler, mostly asleep, and not on a socket",
			     LOCAL_SEGMENT},
	[SYMPTOM_UNSPLIT] =
		{CAUSE_HANDLER_SLOW, SUBJECT_PATH,
		 "were slow in the handler, with no one thread to break the time down by",
		 LOCAL_SEGMENT},
	[SYMPTOM_UNJOINED] =
		{CAUSE_REMOTE_SLOW, SUBJECT_PATH, "were slow after the proxy had read them",
		 LOCAL_SEGMENT,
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
				CONNECTION, .caveat = strangers},
	[SYMPTOM_DROPPED] = {CAUSE_FIREWALL_DROP, SUBJECT_PEER, "were dropped by the firewall",
			     CONNECTION, .caveat = strangers},
	[SYMPTOM_OVERFLOW] = {CAUSE_APP_QUEUE, SUBJECT_PEER, "overflowed a full accept queue",
			      CONNECTION},
};

void symptoms_measure(const struct callback *c, int64_t us[SYMPTOM_MEASURED_COUNT])
{
	memcpy(us, c->segment_us, sizeof(c->segment_us));
	for (int i = SEGMENT_COUNT; i < SYMPTOM_MEASURED_COUNT; i++)
		us[i] = NUMBER_NULL;
	/* A retry is late because an earlier attempt failed. */
	if (c->attempt <= 1) {
		us[SYMPTOM_SENT_LATE] = elapsed_us(c->paid_at, c->sent_at);
		if (c->sent_at == NUMBER_NULL)
			us[SYMPTOM_ATTEMPT_LATE] = elapsed_us(c->paid_at, c->attempt_sent_at);
		us[SYMPTOM_ARRIVED_LATE] = elapsed_us(
			c->sent_at != NUMBER_NULL ? c->sent_at : judge_sent_at(c), c->arrived_at);
	}
	if (c->handled_by == HANDLED_BY_PROBE)
		us[SYMPTOM_DONE_LATE] = elapsed_us(c->replied_at, c->handled_at);
	us[SYMPTOM_VISIBLE_LATE] = elapsed_us(c->handled_at, c->visible_at);
}

static bool tried_upstream(const struct callback *c)
{
	return c->hop_count > 1 || c->segment_us[SEGMENT_CONNECT] != NUMBER_NULL ||
	       c->segment_us[SEGMENT_FAILOVER] != NUMBER_NULL;
}

/* A 2xx counts as no answer where the connection ended before all of it was written. */
static bool lacks_answer(const struct callback *c)
{
	return c->status == NUMBER_NULL || (c->status < 300 && (c->outcome == OUTCOME_SENDER_LEFT ||
								c->outcome == OUTCOME_NO_REPLY));
}

enum symptom symptoms_failure(const struct callback *c, bool slow)
{
	if (!judge_is_failure(c))
		return SYMPTOM_NONE;
	/* Where somebody gave up waiting, the segment that was slow is the cause. */
	if (lacks_answer(c)) {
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

static void set_subject(char out[SUBJECT_SIZE], const char *text)
{
	utf8_copy(out, SUBJECT_SIZE, text, strlen(text));
}

void symptoms_peer_address(const char *peer, char out[SUBJECT_SIZE])
{
	const char *port = strrchr(peer, ':');

	utf8_copy(out, SUBJECT_SIZE, peer, port ? (size_t)(port - peer) : strlen(peer));
}

/* The first try that failed, or else the last. */
static const char *upstream_address(const struct callback *c)
{
	for (unsigned i = 1; i < c->hop_count; i++)
		if (c->hops[i].result > HOP_ANSWERED || i == c->hop_count - 1)
			return c->hops[i].address;
	return "";
}

static void describe_downstream(const char *peer, char out[SUBJECT_SIZE])
{
	const char *port = strrchr(peer, ':');
	char text[2 * RECORD_ADDRESS_SIZE];

	if (!port || !strncmp(peer, "unix:", 5))
		snprintf(text, sizeof(text), "%s", peer);
	else
		snprintf(text, sizeof(text), "port %s at %s", port + 1, peer);
	set_subject(out, text);
}

static void describe_answer(const struct callback *c, char out[SUBJECT_SIZE])
{
	char text[2 * RECORD_PATH_SIZE];

	if (lacks_answer(c))
		snprintf(text, sizeof(text), "%s on %s",
			 c->outcome ? outcome_names[c->outcome] : "unknown", c->path);
	else
		snprintf(text, sizeof(text), "%" PRId64 "%s on %s", c->status,
			 c->status == 200 ? " with the wrong body" : "", c->path);
	set_subject(out, text);
}

void symptoms_subject(const struct callback *c, enum subject_kind kind, char out[SUBJECT_SIZE])
{
	switch (kind) {
	case SUBJECT_PATH:
		set_subject(out, c->path);
		break;
	case SUBJECT_PEER:
		symptoms_peer_address(c->peer, out);
		break;
	case SUBJECT_PROVIDER:
		set_subject(out, c->provider);
		break;
	case SUBJECT_UPSTREAM:
		set_subject(out, upstream_address(c));
		break;
	case SUBJECT_HOLDER:
		set_subject(out, c->held_by);
		break;
	case SUBJECT_DOWNSTREAM:
		describe_downstream(c->downstream_peer, out);
		break;
	case SUBJECT_ANSWER:
		describe_answer(c, out);
		break;
	}
}
