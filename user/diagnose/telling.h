/*
 * How a verdict is told to a person, alike in a terminal and on a page. An instance_slow has the
 * same callbacks and delay as its cause, so it is told inside that cause's finding.
 */
#pragma once

#include "diagnose/verdict.h"

/* Returns how many findings stand by themselves. A cause has the rank of its best instance. */
size_t telling_order(const struct verdict *verdict,
		     const struct finding *told[DIAGNOSIS_FINDINGS_MAX]);

/* The next of those that are told inside `cause`. Start with NULL; it ends with NULL. */
const struct finding *telling_next_instance(const struct verdict *verdict,
					    const struct finding *cause,
					    const struct finding *previous);

/* What such an instance adds to its cause: how it differs from its peers, and what to do. */
char *telling_instance(char out[DIAGNOSIS_TEXT_SIZE], const struct finding *instance,
		       const struct finding *cause);

/* The periods of a finding that has some, each with its zone. */
char *telling_when(char out[DIAGNOSIS_TEXT_SIZE], const struct finding *finding,
		   const struct zone *zone);

/* " on web-1", " in shop/pay-7d9f-x2k on web-1", or "". */
#define TELLING_PLACE_SIZE (FINDING_PLACE_SIZE + 4)
char *telling_place(char out[TELLING_PLACE_SIZE], const struct finding *finding);
#define TELLING_PLACE(finding) telling_place((char[TELLING_PLACE_SIZE]){0}, (finding))
