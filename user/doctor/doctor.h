/* What `doctor` reports: what `trace` would find and see. It attaches nothing and sends nothing. */
#pragma once

#include "discover/unanswered.h"
#include "discover/waiters.h"
#include "doctor/findings.h"
#include "doctor/servers.h"
#include "doctor/stamps.h"
#include "record/container.h"

struct doctor {
	struct target target; /* resolved */
	struct survey survey;
	struct container *containers; /* of each listener of the survey */
	struct doctor_servers servers;
	struct waiter *waiters; /* oldest first */
	size_t waiter_count;
	struct unanswered_look unanswered;
	bool probe_found[TARGET_PROBE_COUNT];
	struct doctor_stamp stamps[STAMP_COUNT];
	struct doctor_findings findings;
};

/* Returns 0 whatever it found, or -errno with one line if it could not look. Free it either way. */
int doctor_run(const struct target *asked, struct doctor *doctor, char *error, size_t error_size);
void doctor_free(struct doctor *doctor);

/* A listener's address, followed by its container if it has one: "0.0.0.0:80 in web-1". */
#define DOCTOR_WHERE_SIZE (RECORD_ADDRESS_SIZE + 4 + CONTAINER_LABEL_SIZE)
const char *doctor_where(char out[DOCTOR_WHERE_SIZE], const struct doctor *doctor, size_t listener);
#define DOCTOR_WHERE(doctor, listener)                                                             \
	doctor_where((char[DOCTOR_WHERE_SIZE]){0}, (doctor), (listener))
