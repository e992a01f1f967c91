/* What one host's records show of its clock: its own readings, and its senders' times. */
#pragma once

#include "diagnose/lags.h"
#include "record/record.h"

#define SENDERS_MAX 8

/* One provider's times, as one host saw them. */
struct sender {
	char provider[RECORD_NAME_SIZE];
	int64_t callbacks, early;
	bool fractions;		     /* some of its times were not whole seconds */
	struct lag_floor first_byte; /* first_byte_at minus the sender's time */
	struct lag_floor
		arrival; /* the same from arrived_at, which leaves out the handshake; no retries */
	struct recent_lags recent; /* the latest lags of `arrival` */
	int64_t zoned;		   /* callbacks with a lag of whole hours */
	int64_t zone_hours, zone_votes;
	bool zone_assumed; /* some of those named no zone */
};

struct clock_evidence {
	struct clock_record latest;
	struct clock_record drifted; /* the one furthest off; its state is null with none */
	bool recorded;
	bool verified; /* NTP has measured an offset within the limit */
	int64_t steps, largest_step_us;
	struct sender senders[SENDERS_MAX];
	size_t sender_count;
};

enum sender_time {
	SENDER_TIME_PLAUSIBLE,
	SENDER_TIME_EARLY,
	SENDER_TIME_ZONED /* off by whole hours, in either direction */
};

/* The offset that counts as drift. */
struct max_offset {
	int64_t us;
	bool given; /* by the user, so it overrules the state in a clock record */
};

enum sender_time clock_evidence_add_callback(struct clock_evidence *evidence,
					     const struct callback *callback,
					     const struct max_offset *max_offset);
void clock_evidence_add_record(struct clock_evidence *evidence, const struct clock_record *record,
			       const struct max_offset *max_offset);

/* NULL if no time from that provider was kept. */
const struct sender *clock_evidence_find_sender(const struct clock_evidence *evidence,
						const char *provider);
