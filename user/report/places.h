/* The hosts of the HTML report, and the containers that its findings name. */
#pragma once

#include "base/hash.h"
#include "base/percentile.h"
#include "report/gaps.h"
#include "report/story.h"
#include "report/sums.h"

/* The hosts that findings name are always among these. */
#define PLACES_HOSTS_MAX 512

struct place {
	char host[RECORD_HOST_SIZE];
	struct container container; /* all null for a whole host */
	bool is_named;		    /* by a finding */
	uint32_t parts;		    /* a bit for each part of the story that names it */
	bool has_clock;
	struct host_clock clock;
	/* Callbacks that another host passed on to it, which count on both. */
	uint64_t passed_on;
	struct sums sums;
	struct percentiles total;
	struct sums *steps; /* one for each period */
	int64_t *gaps_us;   /* as gaps_measure gives them */
	UT_hash_handle hh;
};

/* All zeroes is none. */
struct places {
	size_t step_count;
	size_t count, host_count;
	struct place **all; /* after places_finish, by their parts, and then slowest first */
	struct place *hosts_by_name;
	size_t container_count;
	struct place *containers[DIAGNOSIS_FINDINGS_MAX];
	bool left_out; /* some hosts have no place */
};

/* Starts with whatever the findings name, and every host of which the diagnosis has a record. */
void places_plan(struct places *places, const struct story *story,
		 const struct diagnosis *diagnosis, size_t step_count);
void places_add(struct places *places, const struct record *record, size_t step);
void places_finish(struct places *places, const struct story *story,
		   const struct gaps_source *coverage, const struct periods *periods);
void places_free(struct places *places);

/* NULL for a host that has no place. */
const struct place *places_find_host(const struct places *places, const char *host);

/* Whether its clock is wrong, or a sender's times are whole hours from it. */
bool place_bends_lags(const struct place *place);
/* Whether that has bent this value of a lag. */
bool place_bends(const struct place *place, enum lag lag, int64_t lag_us);
