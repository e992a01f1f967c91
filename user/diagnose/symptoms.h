/* What can be wrong with one callback or connection, and the cause that it points to. */
#pragma once

#include "diagnose/diagnosis.h"

/* The first SEGMENT_COUNT symptoms are the segments, each when it is past its limit. */
enum symptom {
	SYMPTOM_SENT_LATE = SEGMENT_COUNT,
	SYMPTOM_ATTEMPT_LATE,
	SYMPTOM_ARRIVED_LATE,
	SYMPTOM_DONE_LATE,
	SYMPTOM_VISIBLE_LATE,
	SYMPTOM_MEASURED_COUNT,
	/* Kinds of a slow handler, in the order of enum handler_part, and of a slow `remote`. */
	SYMPTOM_CPU = SYMPTOM_MEASURED_COUNT,
	SYMPTOM_RUNQUEUE,
	SYMPTOM_DOWNSTREAM,
	SYMPTOM_BLOCKED,
	SYMPTOM_UNSPLIT,
	SYMPTOM_UNJOINED,
	/* These are counted, and have no duration of their own. */
	SYMPTOM_REJECTED,
	SYMPTOM_BAD_GATEWAY,
	SYMPTOM_NOT_ACKED,
	SYMPTOM_DUPLICATE,
	SYMPTOM_EARLY,
	SYMPTOM_TLS_FAILED,
	SYMPTOM_DROPPED,
	SYMPTOM_OVERFLOW,
	SYMPTOM_COUNT,
	SYMPTOM_NONE = SYMPTOM_COUNT
};

/* What a symptom's share is taken of. */
enum population {
	POPULATION_CALLBACKS,
	POPULATION_EVENTS,	/* callbacks with an event id or a sender's time */
	POPULATION_CONNECTIONS, /* callbacks, and the connections that failed in this way */
};

enum subject_kind {
	SUBJECT_PATH,
	SUBJECT_PEER,
	SUBJECT_PROVIDER,
	SUBJECT_UPSTREAM,
	SUBJECT_HOLDER,
	SUBJECT_DOWNSTREAM,
	SUBJECT_ANSWER,
};

struct symptom_rule {
	enum cause cause; /* CAUSE_HEALTHY where the symptom is never reported by itself */
	enum subject_kind subject;
	const char *phrase; /* follows "12 of 80 callbacks" */
	int64_t limit_us;   /* with no baseline; 0 for a counted symptom */
	int64_t margin_us;  /* the least that a limit lies above a baseline's p95 */
	int64_t cost_us;    /* ranks a counted symptom where no retry shows what it cost */
	enum population population;
	bool local; /* the time is this host's own doing */
	const char *caveat;
};

extern const struct symptom_rule symptom_rules[SYMPTOM_COUNT];

/* NUMBER_NULL for what was not observed. */
void symptoms_measure(const struct callback *callback, int64_t us[SYMPTOM_MEASURED_COUNT]);

/* The way in which this attempt failed, or SYMPTOM_NONE. `slow`: a segment is past its limit. */
enum symptom symptoms_failure(const struct callback *callback, bool slow);

/* The path, address or answer to name beside a symptom; may be empty. */
#define SUBJECT_SIZE 120
void symptoms_subject(const struct callback *callback, enum subject_kind kind,
		      char out[SUBJECT_SIZE]);
void symptoms_peer_address(const char *peer, char out[SUBJECT_SIZE]);

static inline int64_t elapsed_us(int64_t from_at, int64_t to_at)
{
	int64_t us;

	if (from_at == NUMBER_NULL || to_at == NUMBER_NULL ||
	    __builtin_sub_overflow(to_at, from_at, &us))
		return NUMBER_NULL;
	return us;
}
