/* Which of a record's times will be exact, inferred or missing, and why. */
#pragma once

#include "doctor/servers.h"

enum doctor_time {
	STAMP_ARRIVED,
	STAMP_FIRST_BYTE,
	STAMP_TLS,
	STAMP_EDGE,
	STAMP_RECEIVED,
	STAMP_REPLIED,
	STAMP_HANDLED,
	STAMP_VISIBLE,
	STAMP_COUNT,
};

enum doctor_quality {
	STAMP_EXACT,
	STAMP_INFERRED,
	STAMP_MISSING,
	STAMP_QUALITY_COUNT,
};

extern const char *const doctor_stamp_names[]; /* the record's fields, by enum doctor_time */
extern const char *const doctor_quality_names[];

struct doctor_stamp {
	enum doctor_quality quality;
	char why[160];
};

/* `probe_found` says which of the target's probes are in their files. */
void doctor_stamps_grade(struct doctor_stamp stamps[STAMP_COUNT], const struct target *target,
			 const bool probe_found[TARGET_PROBE_COUNT],
			 const struct doctor_servers *servers,
			 const struct doctor_findings *findings);
