/* Turns the unanswered requests into problems and notes. */
#pragma once

#include "discover/unanswered.h"
#include "doctor/findings.h"

/*
 * Takes a look that is some moments old, and leaves in it only the requests that are still
 * unanswered and overdue. If a request's age is not known yet, it waits up to 2 s to learn that.
 */
void doctor_hangs_confirm(struct unanswered_look *look, const struct survey *survey);

void doctor_hangs_judge(const struct unanswered_look *look, struct doctor_findings *findings);

/* "certain", "inferred" or "possible". */
const char *doctor_hangs_evidence(enum evidence evidence);

/* "waits", "seems to wait" or "may wait", for the request's peer or lock. */
const char *doctor_hangs_wait_verb(const struct unanswered *request);
