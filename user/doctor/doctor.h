/* What `doctor` reports: what `trace` would find and see. It attaches nothing and sends nothing. */
#pragma once

#include "discover/waiters.h"
#include "doctor/findings.h"
#include "doctor/servers.h"
#include "doctor/stamps.h"

struct doctor {
	struct target target; /* resolved */
	struct survey survey;
	struct doctor_servers servers;
	struct waiter *waiters; /* oldest first */
	size_t waiter_count;
	bool probe_found[TARGET_PROBE_COUNT];
	struct doctor_stamp stamps[STAMP_COUNT];
	struct doctor_findings findings;
};

/* Returns 0 whatever it found, or -errno with one line if it could not look. Free it either way. */
int doctor_run(const struct target *asked, struct doctor *doctor, char *error, size_t error_size);
void doctor_free(struct doctor *doctor);
