/* What a diagnosis keeps, shared by the files that fill it and those that draw conclusions. */
#pragma once

#include "diagnose/lags.h"
#include "diagnose/tally.h"

#define HOSTS_MAX 512
#define SENDERS_MAX 8

/* One provider's times, as one host saw them. */
struct sender {
	char provider[RECORD_NAME_SIZE];
	int64_t callbacks, early;
	bool fractions;		     /* some of its times were not whole seconds */
	struct lag_floor first_byte; /* first_byte_at minus the sender's time */
	struct lag_floor arrival;    /* the same less our own handshake, without retries */
	struct recent_lags recent;   /* the last that went into `arrival` */
	int64_t zoned;		     /* callbacks with a lag of whole hours */
	int64_t zone_hours, zone_votes;
};

struct clock_evidence {
	struct clock_record latest;
	struct clock_record drifted; /* the one furthest off; its state is null with none */
	bool recorded, verified;
	int64_t steps, largest_step_us;
	struct sender senders[SENDERS_MAX];
	size_t sender_count;
};

/* Failed connections by the hash of their address. A provider retries, and a scanner moves on. */
#define STRAY_SLOTS 8192
#define STRAY_FAILURES_MAX 2
struct strays {
	uint8_t failures[STRAY_SLOTS];
	int64_t addresses, connections; /* of those within STRAY_FAILURES_MAX */
};

struct host {
	char name[RECORD_HOST_SIZE];
	struct tally all; /* every callback, with its total_ms */
	int64_t events, untimed, ambiguous, undone;
	int64_t lost, lost_by_summary;
	int64_t unseen[UNSEEN_REASON_COUNT], unseen_by_summary;
	unsigned unreadable; /* a bit for each unseen_reason that was known with no count */
	struct tally tallies[SYMPTOM_COUNT];
	struct tally failovers;	    /* too quick to be a symptom */
	struct subjects busy_paths; /* by handler time, for records with no held_by */
	struct strays strays[2];    /* of SYMPTOM_TLS_FAILED and SYMPTOM_DROPPED */
	struct clock_evidence clock;
	struct history history;
};

struct limit {
	int64_t limit_us;
	int64_t usual_us, usual_p95_us; /* the baseline's p50 and p95, or 0 */
	double share;			/* that makes a finding */
	bool from_baseline;
};

struct diagnosis {
	struct host *hosts[HOSTS_MAX];
	size_t host_count, latest_host;
	int64_t left_out; /* records of hosts past the limit */
	int64_t max_offset_us;
	bool max_offset_given;
	struct limit limits[SYMPTOM_COUNT];
	int64_t usual_handler_us[HANDLER_PART_COUNT];
	int64_t baseline_callbacks; /* null with no baseline */
	struct event_memory *events;
	struct awaited *awaited;
};

#define FINDING_SHARE 0.05
#define BASELINE_SAMPLES_MIN 20

static inline int64_t host_population(const struct host *host, enum symptom symptom)
{
	enum population population = symptom_rules[symptom].population;
	int64_t count = host->tallies[symptom].count;

	if (population == POPULATION_CONNECTIONS)
		return host->all.count + count;
	if (population == POPULATION_EVENTS)
		return host->events > count ? host->events : count;
	return host->all.count;
}

/* diagnosis_events.c: links the attempts of the most recent events, across hosts. */
struct event_memory *event_memory_new(void);

struct attempt {
	uint64_t key;
	size_t host;
	enum symptom failure; /* or SYMPTOM_NONE */
	enum symptom late; /* a lateness that an earlier attempt would explain, or SYMPTOM_NONE */
};

/* 0 where it names no event. Ask early: the event's place is fetched from memory meanwhile. */
uint64_t event_memory_key(const struct diagnosis *diagnosis, const struct callback *callback);
/* Returns true for a duplicate. Charges the wait for a retry to the failure before it. */
bool event_memory_add(struct diagnosis *diagnosis, const struct callback *callback,
		      const struct attempt *attempt);

/* diagnosis_clocks.c */
void clock_evidence_add_record(const struct diagnosis *diagnosis, struct clock_evidence *evidence,
			       const struct clock_record *record);

enum sender_time {
	SENDER_TIME_PLAUSIBLE,
	SENDER_TIME_EARLY,
	SENDER_TIME_ZONED
};
enum sender_time clock_evidence_add_callback(const struct diagnosis *diagnosis,
					     struct clock_evidence *evidence,
					     const struct callback *callback);

struct clock_opinion {
	enum cause cause; /* CAUSE_CLOCK_DRIFT, CAUSE_ZONE_MISMATCH, or CAUSE_HEALTHY for neither */
	enum confidence confidence;
	int64_t offset_us, callbacks;
	const char *source;
	char evidence[DIAGNOSIS_TEXT_SIZE];
	char doubt[DIAGNOSIS_TEXT_SIZE]; /* a warning, where there is no finding */
};

void clock_judge_offset(const struct diagnosis *diagnosis, const struct host *host,
			struct clock_opinion *opinion);
void clock_judge_zone(const struct host *host, struct clock_opinion *opinion);

/* diagnosis_rules.c */
struct judgement {
	bool found;
	struct burst burst; /* empty where the symptom is common over the whole period */
};

/* Whether these failed connections are the background of a public port that takes callbacks. */
bool rules_are_scanners(const struct host *host, enum symptom symptom);
struct judgement rules_judge(const struct diagnosis *diagnosis, const struct host *host,
			     enum symptom symptom);
/* The cause that each symptom proves on this host, or CAUSE_HEALTHY. */
void rules_apply(const struct diagnosis *diagnosis, const struct host *host,
		 const struct clock_opinion *clock, enum cause causes[SYMPTOM_COUNT]);
/* Whether the other hosts, if any had callbacks, are far better off with this symptom. */
bool rules_stands_out(const struct diagnosis *diagnosis, const struct host *host,
		      enum symptom symptom);
/* The delay that ranks a symptom. */
double rules_weight_us(const struct diagnosis *diagnosis, const struct tally *tally,
		       enum symptom symptom);

/* diagnosis_wording.c */
__attribute__((format(printf, 2, 3))) void wording_add(char text[DIAGNOSIS_TEXT_SIZE],
						       const char *format, ...);
void wording_symptom(char text[DIAGNOSIS_TEXT_SIZE], const struct diagnosis *diagnosis,
		     enum symptom symptom, const struct tally *tally, int64_t population);
void wording_burst(char text[DIAGNOSIS_TEXT_SIZE], const struct burst *burst);
void wording_subjects(char text[DIAGNOSIS_TEXT_SIZE], enum subject_kind kind,
		      const struct subjects *subjects);

/* diagnosis_warnings.c; `reported` has a bit for each symptom that is part of a finding. */
char *warnings_next(struct verdict *verdict);
void warnings_add(const struct diagnosis *diagnosis, uint64_t reported, struct verdict *verdict);

static inline int64_t host_lost(const struct host *host)
{
	return host->lost > host->lost_by_summary ? host->lost : host->lost_by_summary;
}

int64_t host_unseen(const struct host *host);
