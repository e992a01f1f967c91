/*
 * Turns a stream of records into ranked causes. Memory is bounded and few records cost an
 * allocation, so one diagnosis can watch a whole trace. docs/diagnosis.md has the rules.
 *
 * intake.c counts each record into a fleet of hosts and their channels, by the symptoms of
 * catalogue.c. To conclude, prevalence.c picks the common symptoms, blame.c names their causes,
 * findings.c ranks them, and advice.c says what to do.
 *
 * Beside that, route.c charges each symptom to a container, contrast.c sets replicas beside their
 * peers, and suspects.c picks those that stand out. Clocks and losses are known only of hosts.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "diagnose/baseline.h"
#include "diagnose/host_clock.h"
#include "diagnose/verdict.h"
#include "record/sorter.h"

struct diagnosis;
struct intake;

struct diagnosis *diagnosis_new(void);
void diagnosis_free(struct diagnosis *diagnosis);

/* The offset that counts as drift; 500 ms unless set. Call it before the first record. */
void diagnosis_set_max_offset(struct diagnosis *diagnosis, int64_t max_offset_us);

/* For stored records, where there is more memory to spare than in a trace: 50 MB at most. */
#define DIAGNOSIS_STORED_ATTEMPTS_MAX 1000000

/*
 * How many attempts are remembered, to link those of one event. The room for replicas grows with
 * it. Call it before the first record.
 */
void diagnosis_set_attempts_max(struct diagnosis *diagnosis, size_t attempts_max);

/* No mark will come from --done or --visible, so callbacks need not be remembered for one. */
void diagnosis_expect_no_late_ends(struct diagnosis *diagnosis);

/* Replaces the default limits. Call it before the first record; it keeps no pointer. */
void diagnosis_set_baseline(struct diagnosis *diagnosis, const struct baseline *baseline);

/*
 * Which of the requests, which must have been sorted, to judge: every one, unless set. The others
 * are still counted. Call it before the first record.
 */
void diagnosis_set_scope(struct diagnosis *diagnosis, enum scope scope);

/* The zone of the times in the verdict's sentences: UTC, unless set. It keeps the pointer. */
void diagnosis_set_zone(struct diagnosis *diagnosis, const struct zone *zone);

/* A record_sink whose context is the diagnosis. It takes every type of record, in any order. */
record_sink diagnosis_add;

/* Applies the rules to the records so far. More may be added afterwards. */
void diagnosis_conclude(const struct diagnosis *diagnosis, struct verdict *verdict);

/* Its counts, for a window to follow. */
const struct intake *diagnosis_intake(const struct diagnosis *diagnosis);

/* Hosts are in the order of their names. */
size_t diagnosis_host_count(const struct diagnosis *diagnosis);
void diagnosis_host_clock(const struct diagnosis *diagnosis, size_t index,
			  struct host_clock *clock);
/* Returns how many findings that host's clock has, also where the verdict had no room for them. */
size_t diagnosis_clock_findings(const struct diagnosis *diagnosis, size_t index,
				struct finding found[HOST_CLOCK_FINDINGS_MAX]);

/* Whether an attempt that it remembers acknowledged the callback's event before this one came. */
bool diagnosis_is_repeat(const struct diagnosis *diagnosis, const struct callback *callback);
