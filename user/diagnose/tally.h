/* The counts of some callbacks and their symptoms: one channel's, or a whole host's. */
#pragma once

#include "diagnose/history.h"
#include "diagnose/limits.h"
#include "diagnose/occurrences.h"

struct tally {
	const struct limits *limits;
	struct occurrences all; /* every callback, with its total_ms */
	int64_t events;		/* callbacks with an event id or a sender's time */
	struct occurrences *symptoms[SYMPTOM_COUNT]; /* NULL until the symptom is seen */
	struct history history;
};

struct tally *tally_new(const struct limits *limits, size_t history_size);
void tally_free(struct tally *tally);

void tally_add_callback(struct tally *tally, const struct callback *callback, bool is_event);

/* Counts a symptom, and returns its occurrences for the caller to add the details to. */
struct occurrences *tally_count(struct tally *tally, enum symptom symptom, int64_t at,
				int64_t count);

/* Never NULL. */
const struct occurrences *tally_seen(const struct tally *tally, enum symptom symptom);

/* The number of which a symptom's count is a share. */
int64_t tally_population(const struct tally *tally, enum symptom symptom);
