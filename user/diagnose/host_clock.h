/* What `hooklag clock FILE...` shows of one host. */
#pragma once

#include "record/record.h"

/* A host can have a clock_drift, and a zone_mismatch beside it. */
#define HOST_CLOCK_FINDINGS_MAX 2

/* Offsets are local minus true: negative when slow. */
struct host_clock {
	char host[RECORD_HOST_SIZE];
	int64_t callbacks;
	struct clock_record latest; /* all null where the host wrote no clock record */
	/*
	 * CLOCK_STATE_DRIFTED where any evidence shows a wrong clock; otherwise the state of the
	 * latest clock record, or null.
	 */
	enum clock_state state;
	int64_t offset_us;	   /* the best estimate, or null */
	const char *offset_source; /* "ntp", "peers", "senders", "step", or NULL with no offset */
	int64_t min_lag_us;	   /* least first_byte_at minus a sender's time, or null */
	int64_t steps;
	int64_t largest_step_us; /* null with no step */
	int64_t zone_offset_us;	 /* whole hours by which senders' times are off, or null */
};
