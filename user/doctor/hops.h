/* What `doctor` says of each step from a proxy to what stands behind it. */
#pragma once

#include "discover/surveyed.h"
#include "doctor/findings.h"

extern const char *const doctor_protocol_names[]; /* by enum upstream_protocol */

/* What a trace makes of a hop: "followed", "timed", "remote", "refused", or NULL if unknown. */
const char *doctor_hop_outlook(const struct survey_hop *hop);

/* Adds a note for each hop that is not followed, and for each proxy whose hops are unknown. */
void doctor_hops_judge(const struct survey *survey, struct doctor_findings *findings);
