/*
 * Requests that an app read before a trace attached, and has still not answered. The trace has no
 * record of them, and cannot tell whether they are callbacks. docs/doctor.md says how they are
 * found.
 */
#pragma once

#include "record/record.h"

#define EARLIER_PEER_SIZE (RECORD_ADDRESS_SIZE + 64)

struct earlier_requests {
	int64_t count;	   /* 0 with none, and then the rest says nothing */
	int64_t oldest_us; /* it has waited at least this long */
	/* EVIDENCE_NULL if none of them is more than possible, as when `doctor` has only a note. */
	enum evidence evidence;
	char process[16];	      /* the app that holds the oldest; escape it */
	char peer[EARLIER_PEER_SIZE]; /* that it waits for, as holdups_name has it, or ""; escape it
				       */
};
