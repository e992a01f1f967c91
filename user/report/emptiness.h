/* Why --since, --until or a filter left no callback, where the files do hold some. */
#pragma once

#include "diagnose/verdict.h"
#include "store/reader.h"

struct emptiness {
	const char *meaning, *next;
	/* What was asked for, and what the files hold. It quotes senders' text. */
	char evidence[DIAGNOSIS_TEXT_SIZE];
};

/*
 * For a scan of `range` that gave no callback. False if no flag is to blame for that, since none
 * was given or the files hold no callback at all.
 */
bool emptiness_explain(struct emptiness *emptiness, struct store *store,
		       const struct store_query *range, const struct store_selection *selection,
		       const struct zone *zone);

/* Puts that explanation in place of the advice of a no_traffic, which is to check the port. */
void emptiness_amend(struct verdict *verdict, struct store *store, const struct store_query *range,
		     const struct store_selection *selection);
