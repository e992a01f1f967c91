/*
 * Turns a stream of records into ranked causes. Memory is bounded and only a new host
 * costs an allocation, so one diagnosis can watch a whole trace. docs/diagnosis.md has the rules.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "record/record.h"

#define DIAGNOSIS_FINDINGS_MAX 24
#define DIAGNOSIS_WARNINGS_MAX 12
#define DIAGNOSIS_TEXT_SIZE 1024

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
	CAUSE_COUNT
};
enum confidence { CONFIDENCE_LOW, CONFIDENCE_MEDIUM, CONFIDENCE_HIGH };
/* clang-format on */

/* Texts may quote paths and names that a sender chose: escape them for the output in hand. */
struct finding {
	enum cause cause;
	enum confidence confidence;
	char host[RECORD_HOST_SIZE]; /* empty where several hosts share the finding */
	int64_t callbacks;	     /* affected; connections, where no request came */
	int64_t delay_us;	     /* the delay explained, summed; null where none was measured */
	int64_t offset_us;	     /* of a wrong clock or zone, negative when behind; else null */
	int64_t first_at, last_at;
	char evidence[DIAGNOSIS_TEXT_SIZE];
	char next[DIAGNOSIS_TEXT_SIZE];
};

struct verdict {
	int64_t callbacks;
	/* Worst first, and never empty: findings[0].cause is the verdict, even if healthy. */
	struct finding findings[DIAGNOSIS_FINDINGS_MAX];
	size_t finding_count;
	char warnings[DIAGNOSIS_WARNINGS_MAX][DIAGNOSIS_TEXT_SIZE];
	size_t warning_count;
};

/* All that is known of one host's clock. Offsets are local minus true: negative when slow. */
struct host_clock {
	char host[RECORD_HOST_SIZE];
	int64_t callbacks;
	struct clock_record latest; /* all null where the host wrote no clock record */
	/*
	 * CLOCK_STATE_DRIFTED where any evidence shows a wrong clock; otherwise the state of the
	 * latest clock record, or null.
	 */
	enum clock_state state;
	int64_t offset_us;	   /* the best estimate, or null */
	const char *offset_source; /* "ntp", "peers", "senders", "step", or NULL with no offset */
	int64_t min_lag_us;	   /* least first_byte_at minus a sender's time, or null */
	int64_t steps;
	int64_t largest_step_us; /* null with no step */
	int64_t zone_offset_us;	 /* whole hours by which senders' times are off, or null */
};

struct diagnosis;

/* Returns NULL when out of memory. */
struct diagnosis *diagnosis_new(void);
void diagnosis_free(struct diagnosis *diagnosis);

/* The offset that counts as drift; 500 ms unless set. Call it before the first record. */
void diagnosis_set_max_offset(struct diagnosis *diagnosis, int64_t max_offset_us);

/* The percentiles and failure rates of a good period. baseline_new returns NULL without memory. */
struct baseline;

struct baseline *baseline_new(void);
record_sink baseline_add;
void baseline_free(struct baseline *baseline);

/* Replaces the default limits. Call it before the first record; it keeps no pointer. */
void diagnosis_set_baseline(struct diagnosis *diagnosis, const struct baseline *baseline);

/* A record_sink whose context is the diagnosis. It takes every type of record, in any order. */
record_sink diagnosis_add;

/* Applies the rules to the records so far. More may be added afterwards. */
void diagnosis_conclude(const struct diagnosis *diagnosis, struct verdict *verdict);

/* Hosts are in the order in which they were first seen. */
size_t diagnosis_host_count(const struct diagnosis *diagnosis);
void diagnosis_host_clock(const struct diagnosis *diagnosis, size_t index,
			  struct host_clock *clock);

/* "app_queue"; "callbacks waited for a free worker"; "low". */
const char *cause_name(enum cause cause);
const char *cause_meaning(enum cause cause);
const char *cause_next_step(enum cause cause);
const char *confidence_name(enum confidence confidence);
