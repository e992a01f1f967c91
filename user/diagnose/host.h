/* All that a diagnosis keeps of one host's records, in a fixed size. */
#pragma once

#include "diagnose/catalogue.h"
#include "diagnose/clock_evidence.h"
#include "diagnose/history.h"
#include "diagnose/occurrences.h"
#include "diagnose/set.h"

/*
 * Failed connections by the hash of their address. A provider retries and a scanner moves on, so
 * an address with few failures is called a stray.
 */
#define STRAY_SLOTS 8192
#define STRAY_FAILURES_MAX 2
struct strays {
	uint8_t failures[STRAY_SLOTS];
	int64_t addresses, connections; /* of those within STRAY_FAILURES_MAX */
};

struct host {
	char name[RECORD_HOST_SIZE];
	struct occurrences all; /* every callback, with its total_ms */
	int64_t events;		/* callbacks with an event id or a sender's time */
	int64_t untimed, ambiguous;
	int64_t undone; /* acknowledged events whose handling was not seen to end */
	/* A trace's summary repeats what its loss and unseen records said, so the larger counts. */
	int64_t lost, lost_by_summary;
	int64_t unseen[UNSEEN_REASON_COUNT], unseen_by_summary;
	struct set unreadable; /* each unseen_reason that was reported with no count */
	struct occurrences symptoms[SYMPTOM_COUNT];
	struct occurrences failovers; /* those too quick to be a symptom */
	struct subjects busy_paths;   /* by handler time, for records with no held_by */
	struct strays strays[CONNECTION_OUTCOME_COUNT];
	struct clock_evidence clock;
	struct history history;
};

_Static_assert(UNSEEN_REASON_COUNT <= SET_MEMBERS_MAX, "raise SET_MEMBERS_MAX");

/* The number of which a symptom's count is a share. */
int64_t host_population(const struct host *host, enum symptom symptom);
int64_t host_lost(const struct host *host);
int64_t host_unseen(const struct host *host);
