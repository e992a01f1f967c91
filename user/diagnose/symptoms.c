#include "diagnose/symptoms.h"

#include <sys/param.h>

#include "diagnose/inside.h"
#include "diagnose/tries.h"
#include "record/judge.h"

/* The wait for a first retransmission, on a path of any length. Each further one doubles it. */
#define FIRST_RESEND_US INT64_C(400000)
/* An idle connection's close crosses the request on the wire, so it comes within a round trip. */
#define ROUND_TRIP_MAX_US 50000

/* A stray retransmission does not account for a long wait. */
static bool resends_explain(const struct callback *c, int64_t us)
{
	int64_t resends = MIN(MAX(c->retransmissions, 0), 16);

	return FIRST_RESEND_US * ((INT64_C(1) << resends) - 1) >= us / 2;
}

static bool is_pinned(const struct callback *c)
{
	return c->idle_workers > 0 && c->hop_count &&
	       c->hops[c->hop_count - 1].reused == TRUTH_TRUE;
}

/* What a slow segment is, given the rest of the record. SYMPTOM_NONE if another has its time. */
static enum symptom refine(const struct callback *c, const struct limits *limits,
			   enum segment segment, int64_t us)
{
	switch (segment) {
	case SEGMENT_TLS:
	case SEGMENT_SENDER:
	case SEGMENT_UPLOAD:
		if (c->gap_us >= MAX(us / 2, limits->of[SYMPTOM_GAP].limit_us))
			return SYMPTOM_NONE;
		return c->gap_us >= us / 2 || resends_explain(c, us) ? SYMPTOM_RESENT
								     : (enum symptom)segment;
	case SEGMENT_REMOTE:
		return c->link == LINK_AMBIGUOUS ? SYMPTOM_UNJOINED : (enum symptom)segment;
	case SEGMENT_APP_WAIT:
		return is_pinned(c) ? SYMPTOM_PINNED : (enum symptom)segment;
	default:
		return (enum symptom)segment;
	}
}

static bool tried_upstream(const struct callback *c)
{
	return c->hop_count > 1 || c->segment_us[SEGMENT_CONNECT] != NUMBER_NULL ||
	       c->segment_us[SEGMENT_FAILOVER] != NUMBER_NULL;
}

static bool met_stale_connection(const struct callback *c)
{
	const struct hop *last = tries_last(c);

	return last && last->result == HOP_CLOSED && last->reused == TRUTH_TRUE &&
	       last->read_at == NUMBER_NULL && last->status == NUMBER_NULL &&
	       c->segment_us[SEGMENT_REMOTE] < ROUND_TRIP_MAX_US;
}

static enum symptom find_failure(const struct callback *c, bool slow)
{
	if (!judge_is_failure(c))
		return SYMPTOM_NONE;
	if (!slow && met_stale_connection(c))
		return SYMPTOM_STALE_CONNECTION;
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

static void add(struct symptoms *symptoms, enum symptom symptom, int64_t us, bool is_longest)
{
	if (symptom != SYMPTOM_NONE)
		symptoms->timed[symptoms->count++] =
			(struct timed_symptom){symptom, us, is_longest};
}

static void add_segments(struct symptoms *symptoms, const struct callback *c,
			 const struct limits *limits, int longest)
{
	struct inside inside;

	inside_divide(c, limits, &inside);
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		int64_t us = inside.rest_us[i];
		bool is_longest = i == longest && inside.taken_by[i] == SYMPTOM_NONE;

		if (us < limits->of[i].limit_us)
			continue;
		add(symptoms, refine(c, limits, i, us), us, is_longest);
		if (i == SEGMENT_HANDLER)
			add(symptoms, inside.handler_kind, us, is_longest);
	}
	for (int i = 0; i < STALL_COUNT; i++)
		if (inside.stall_us[i])
			add(symptoms, inside_stall_symptoms[i], inside.stall_us[i],
			    inside.taken_by[longest] == inside_stall_symptoms[i]);
}

void symptoms_find(const struct callback *c, const struct limits *limits, struct symptoms *symptoms)
{
	int longest = -1;

	symptoms->count = 0;
	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (c->segment_us[i] >= limits->of[i].limit_us &&
		    (longest < 0 || c->segment_us[i] > c->segment_us[longest]))
			longest = i;
	symptoms->is_slow = longest >= 0;
	if (symptoms->is_slow)
		add_segments(symptoms, c, limits, longest);
	for (int i = SEGMENT_COUNT; i < SYMPTOM_COUNT; i++) {
		int64_t us = catalogue_measure(c, i);

		if (us >= limits->of[i].limit_us)
			add(symptoms, i, us,
			    i == SYMPTOM_GAP && symptoms->is_slow &&
				    refine(c, limits, longest, c->segment_us[longest]) ==
					    SYMPTOM_NONE);
	}
	symptoms->failure = find_failure(c, symptoms->is_slow);
}
