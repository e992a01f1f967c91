/*
 * Everything that a diagnosis can find. A symptom is something wrong with one callback or
 * connection, and a cause is the name that is reported when its symptoms are common.
 *
 * To add either, append it to its enum here, and its descriptor to the table in catalogue.c. A
 * symptom with a `measure` or a `connection` needs no other code to be counted, judged and
 * reported.
 */
#pragma once

#include "diagnose/set.h"
#include "diagnose/subjects.h"
#include "record/record.h"

/* clang-format off */
enum cause {
	CAUSE_HEALTHY, CAUSE_NO_TRAFFIC, CAUSE_CANNOT_SEE,
	CAUSE_PROVIDER_LATE, CAUSE_FIREWALL_DROP, CAUSE_EDGE_REJECTS, CAUSE_TLS_FAILING,
	CAUSE_TLS_SLOW, CAUSE_SENDER_SLOW,
	CAUSE_EDGE_STALLED, CAUSE_PROXY_HOLDING, CAUSE_UPSTREAM_FAILING, CAUSE_REMOTE_SLOW,
	CAUSE_APP_QUEUE,
	CAUSE_HANDLER_CPU, CAUSE_HANDLER_STARVED, CAUSE_HANDLER_DOWNSTREAM, CAUSE_HANDLER_BLOCKED,
	CAUSE_HANDLER_SLOW,
	CAUSE_NOT_ACKED, CAUSE_DUPLICATES, CAUSE_ASYNC_BACKLOG, CAUSE_VISIBLE_LATE,
	CAUSE_INSTANCE_SLOW, CAUSE_CLOCK_DRIFT, CAUSE_ZONE_MISMATCH,
	CAUSE_BALANCER_SLOW, CAUSE_NETWORK_LOSS, CAUSE_CONNECTION_REUSE, CAUSE_APP_PAUSED,
	CAUSE_OVERDUE,
	CAUSE_COUNT
};
/* clang-format on */

/* Where a function asks which cause applies, CAUSE_HEALTHY stands for none. */
struct cause_rule {
	const char *name;    /* "app_queue" */
	const char *meaning; /* follows the name in a verdict */
	const char *next;    /* what to do, where no sign has better advice */
	bool holds_workers;  /* an app_queue on the same host may be only its effect */
};

/* The first SEGMENT_COUNT symptoms are the segments, each when it is past its limit. */
enum symptom {
	SYMPTOM_SENT_LATE = SEGMENT_COUNT,
	SYMPTOM_ATTEMPT_LATE,
	SYMPTOM_ARRIVED_LATE,
	SYMPTOM_DONE_LATE,
	SYMPTOM_VISIBLE_LATE,
	SYMPTOM_CPU,
	SYMPTOM_RUNQUEUE,
	SYMPTOM_DOWNSTREAM,
	SYMPTOM_BLOCKED,
	SYMPTOM_UNSPLIT,
	SYMPTOM_UNJOINED,
	SYMPTOM_REJECTED,
	SYMPTOM_BAD_GATEWAY,
	SYMPTOM_NOT_ACKED,
	SYMPTOM_DUPLICATE,
	SYMPTOM_EARLY,
	SYMPTOM_TLS_FAILED,
	SYMPTOM_DROPPED,
	SYMPTOM_OVERFLOW,
	SYMPTOM_BALANCER,
	SYMPTOM_GAP,
	SYMPTOM_RESENT,
	SYMPTOM_PACKETS_LOST,
	SYMPTOM_NO_REQUEST,
	SYMPTOM_STALE_CONNECTION,
	SYMPTOM_PINNED,
	SYMPTOM_INFERRED,
	SYMPTOM_CHILD,
	SYMPTOM_PAUSED,
	SYMPTOM_THROTTLED,
	SYMPTOM_HELD,
	SYMPTOM_COUNT,
	SYMPTOM_NONE = SYMPTOM_COUNT
};

_Static_assert(CAUSE_COUNT <= SET_MEMBERS_MAX && SYMPTOM_COUNT <= SET_MEMBERS_MAX,
	       "raise SET_MEMBERS_MAX");

/* Where a handler's time went. The first HANDLER_PART_COUNT are the parts of its handler_ms. */
enum handler_share {
	SHARE_INFERRED = HANDLER_PART_COUNT, /* calls that only their timing ties to it */
	SHARE_CHILD,
	SHARE_UNKNOWN,
	SHARE_COUNT
};

/* What a symptom's share is taken of. */
enum population {
	POPULATION_CALLBACKS,
	POPULATION_EVENTS,	/* callbacks with an event id or a sender's time */
	POPULATION_CONNECTIONS, /* callbacks, and the connections that failed in this way */
};

/* A symptom is timed if it has a limit, and otherwise only counted. */
struct symptom_rule {
	enum cause cause; /* CAUSE_HEALTHY where the symptom is never reported by itself */
	enum subject_kind subject;
	const char *phrase; /* follows "12 of 80 callbacks", once text_agree has had it */
	const char *caveat; /* a second reading of the evidence, which lowers the confidence */
	/* The callback's duration, or 0 for a counted symptom that it has; else NUMBER_NULL. */
	int64_t (*measure)(const struct callback *callback);
	int64_t limit_us;  /* with no baseline */
	int64_t margin_us; /* the least that a limit lies above a baseline's p95 */
	int64_t cost_us;   /* the least that a counted symptom is ranked as */
	double share;	   /* of the population, that makes a finding, if not FINDING_SHARE */
	enum population population;
	enum connection_outcome connection; /* counts the connection records with this outcome */
	enum segment kind_of;		    /* see is_kind */
	bool is_kind;	 /* it is one way for the segment `kind_of` to be slow, with its limit */
	bool is_stall;	 /* it takes its time out of any of the app's segments; see inside.h */
	bool local;	 /* the time is this host's own doing */
	bool is_retried; /* the sender tries again after it */
	bool retry_explains;  /* a retry of an attempt that failed has it too */
	bool strangers_cause; /* the scanners and browsers on a public port have it too */
	bool browsers_cause;  /* and browsers have it as a matter of course */
	bool is_hearsay;      /* the time is a header's word, and no measurement */
};

extern const struct cause_rule catalogue_causes[];
extern const struct symptom_rule catalogue_symptoms[];
/* The kind of slow handler in which each share of its time is the largest. */
extern const enum symptom catalogue_handler_kinds[];

const char *cause_name(enum cause cause);
const char *cause_meaning(enum cause cause);

static inline bool cause_is_fault(enum cause cause)
{
	return cause != CAUSE_HEALTHY && cause != CAUSE_NO_TRAFFIC;
}

/* Whether it is a fault that says what is wrong, and not only that this is unknown. */
static inline bool cause_is_known(enum cause cause)
{
	return cause_is_fault(cause) && cause != CAUSE_CANNOT_SEE && cause != CAUSE_OVERDUE;
}

/* The callback's segment, or what the symptom's `measure` gives; NUMBER_NULL if it has neither. */
static inline int64_t catalogue_measure(const struct callback *callback, int symptom)
{
	if (symptom < SEGMENT_COUNT)
		return callback->segment_us[symptom];
	return catalogue_symptoms[symptom].measure ? catalogue_symptoms[symptom].measure(callback)
						   : NUMBER_NULL;
}

static inline bool catalogue_is_handler_kind(enum symptom symptom)
{
	return catalogue_symptoms[symptom].is_kind &&
	       catalogue_symptoms[symptom].kind_of == SEGMENT_HANDLER;
}
