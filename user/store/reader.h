/* Reads FILE...: databases and JSON Lines alike, with marks folded into their callbacks. */
#pragma once

#include <stddef.h>

#include "base/complaint.h"
#include "store/query.h"

struct store;

/*
 * "-" is stdin. Warnings and errors alike go to `complain`, so a caller that gets NULL, or false
 * from a function below, only has to exit with 2. Long reads show progress on a terminal.
 */
struct store *store_open(char *const *paths, size_t count, complaint *complain);
void store_close(struct store *store);

/*
 * Passes each record once, even if several files hold it, and never a mark. The order is file by
 * file, and within a type close to time order. A store can be scanned any number of times, stdin
 * too, and every scan sees the same records.
 */
bool store_scan(struct store *store, const struct store_query *query, record_sink *sink,
		void *context);

/* Sorted by host, then time, with overlaps merged. They last as long as the store. */
const struct store_period *store_coverage(const struct store *store, size_t *count);

/* No callback arrived from `since_at` until the time returned; NUMBER_NULL if none follows. */
int64_t store_next_callback_at(struct store *store, int64_t since_at);
