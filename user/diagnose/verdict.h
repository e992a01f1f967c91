/* The result of a diagnosis. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/zone.h"
#include "diagnose/catalogue.h"
#include "record/container.h"
#include "record/sorter.h"

#define DIAGNOSIS_FINDINGS_MAX 24
#define DIAGNOSIS_WARNINGS_MAX 12
#define DIAGNOSIS_TEXT_SIZE 1536

enum confidence {
	CONFIDENCE_LOW,
	CONFIDENCE_MEDIUM,
	CONFIDENCE_HIGH,
	CONFIDENCE_COUNT
};

#define FINDING_PERIODS_MAX 8

struct finding_period {
	int64_t from_at, to_at; /* the same for one callback */
};

/* Texts may quote paths and names that a sender chose: escape them for the output in hand. */
struct finding {
	enum cause cause;
	enum confidence confidence;
	char host[RECORD_HOST_SIZE]; /* empty where several hosts share the finding */
	struct container container;  /* null unless the finding is one container's, on that host */
	const char *meaning;	     /* of its cause; it quotes nothing from a record */
	int64_t callbacks;	     /* affected; connections, where no request came */
	int64_t delay_us;	     /* the delay explained, summed; null where none was measured */
	int64_t offset_us;	     /* of a wrong clock or zone, negative when behind; else null */
	int64_t first_at, last_at;
	char peer[SUBJECT_SIZE]; /* the service or upstream that had most of the trouble, or "" */
	/* In order of time. There may be stray cases outside them, from first_at to last_at. */
	struct finding_period periods[FINDING_PERIODS_MAX];
	size_t period_count;
	const char *noun; /* what `callbacks` counts, in the singular; set for a cause of delay */
	/* Of an instance_slow: its causes, and the bytes of `evidence` that repeat them. */
	struct set sums_up;
	size_t repeats_from, repeats_to;
	char evidence[DIAGNOSIS_TEXT_SIZE];
	char next[DIAGNOSIS_TEXT_SIZE];
};

struct verdict {
	enum scope scope;
	const struct zone *zone; /* of the times in its sentences, and so of any shown with them */
	int64_t callbacks, other_requests; /* those that were judged, and the rest */
	/* What the first finding means. For `healthy` it begins with what failed or was not seen.
	 */
	char meaning[DIAGNOSIS_TEXT_SIZE];
	/* Worst first, and never empty: findings[0].cause is the verdict, even if healthy. */
	struct finding findings[DIAGNOSIS_FINDINGS_MAX];
	size_t finding_count;
	char warnings[DIAGNOSIS_WARNINGS_MAX][DIAGNOSIS_TEXT_SIZE];
	size_t warning_count;
};

const char *confidence_name(enum confidence confidence);

/* Its finding with that cause, or NULL. */
const struct finding *verdict_find(const struct verdict *verdict, enum cause cause);

/*
 * Makes this finding, which must lie elsewhere, the verdict. It takes the place of the one with its
 * cause, and of any that says that nothing is wrong.
 */
void verdict_lead_with(struct verdict *verdict, const struct finding *finding);

/* "web-1", "shop/pay-7d9f-x2k on web-1", or "". Returns `out`. */
#define FINDING_PLACE_SIZE (CONTAINER_LABEL_SIZE + RECORD_HOST_SIZE + 4)
const char *finding_place(const struct finding *finding, char out[FINDING_PLACE_SIZE]);

static inline bool finding_is_of_a_clock(const struct finding *finding)
{
	return finding->cause == CAUSE_CLOCK_DRIFT || finding->cause == CAUSE_ZONE_MISMATCH;
}

static inline void finding_cap_confidence(struct finding *finding, enum confidence most)
{
	if (finding->confidence > most)
		finding->confidence = most;
}

/* The text of a new warning. Once the list is full it is the last one, to be added to. */
char *verdict_add_warning(struct verdict *verdict);
