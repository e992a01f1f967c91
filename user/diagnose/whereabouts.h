/* Says in which containers a finding's callbacks had their trouble, and what those have in common.
 */
#pragma once

#include "diagnose/conclusion.h"

/* Adds to the evidence and the next step, and sets `container` if nearly all were in one. */
void whereabouts_of_finding(const struct conclusion *conclusion, const int64_t signs[SIGN_COUNT],
			    struct finding *finding);

/* These add to a warning. */
void whereabouts_of_symptom(const struct conclusion *conclusion, enum symptom symptom,
			    char text[DIAGNOSIS_TEXT_SIZE]);
void whereabouts_of_failovers(const struct conclusion *conclusion, int64_t failovers,
			      char text[DIAGNOSIS_TEXT_SIZE]);

/* The next container that had its name on its node, or NULL. */
const struct replica *whereabouts_successor(const struct roster *roster,
					    const struct replica *replica);
