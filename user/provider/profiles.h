/*
 * The built-in providers. A new one is an entry in profiles.c. Tests then ask for its rows in
 * docs/providers.md, and for a sample in tests/unit/test_provider.c and tests/e2e/callbacks.py.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "provider/habits.h"

enum fact {
	FACT_ID,
	FACT_TYPE,
	FACT_PAID_AT,
	FACT_SENT_AT,
	FACT_ATTEMPT_SENT_AT,
	FACT_COUNT
};

#define PROFILE_SIGNS_MAX 3
#define PROFILE_ACK_STATUSES_MAX 2

/* A field is written as for --id. In "json:a|json:b" the first that has a value counts. */
struct profile {
	const char *name;
	/* A request is this sender's if it has all of them. With none, only a route selects it. */
	const char *signs[PROFILE_SIGNS_MAX];
	const char *facts[FACT_COUNT];
	const char *zone; /* for its times that name no zone */
	/* Many senders have these signs, so the fields that a user gives for every path win. */
	bool is_generic;

	int ack_statuses[PROFILE_ACK_STATUSES_MAX]; /* none: any 2xx */
	const char *ack_text;			    /* what the answer must say, if anything */
	const char *ack_field; /* where it must say so; NULL: as its whole body */

	struct provider_habits habits;
};

/* In the order in which they are tried, so generic ones come last. */
extern const struct profile profiles[];
extern const size_t profile_count;
