/*
 * Sets each replica's callbacks beside those that its peers took in between, on the same channel.
 * Trouble that all had at that moment, such as a database's, then counts against none of them.
 */
#pragma once

#include <stddef.h>

#include "diagnose/replica.h"

/* For what was never read, and so may be compared with any channel. */
#define CONTRAST_ANY_CHANNEL 0

/* One callback's visit to one replica. */
struct visit {
	int64_t at;
	uint32_t app;
	uint32_t spent_us;
	uint16_t slot; /* the replica's */
	uint16_t tie;  /* orders the visits of one moment, whichever was read first */
	uint16_t channel;
	uint8_t symptoms[TROUBLE_COUNT]; /* the chief one of each kind, or SYMPTOM_NONE */
};

/* The latest visits, which wait here so that they may come in any order. */
struct contrast {
	struct visit *visits;
	size_t count, capacity;
	int64_t settled_at; /* the time of the last that was settled */
};

/* `replicas` is by slot. A full log settles its older half. */
void contrast_add(struct contrast *contrast, struct replica *const *replicas, struct visit visit,
		  int64_t ended_at);

/* Moves every visit into its replica's standings. */
void contrast_settle(struct contrast *contrast, struct replica *const *replicas);
