/* Reads FILE...: databases and JSON Lines alike, with marks folded into their callbacks. */
#pragma once

#include <stddef.h>

#include "base/complaint.h"
#include "record/sorter.h"
#include "store/query.h"

struct store;

/*
 * "-" is stdin. Warnings and errors alike go to `complain`, so a caller that gets NULL, or false
 * from a function below, only has to exit with 2. Long reads show progress on a terminal.
 */
struct store *store_open(char *const *paths, size_t count, complaint *complain);
void store_close(struct store *store);

/* Narrows every later scan. It keeps the selection's texts. */
void store_select(struct store *store, const struct store_selection *selection);
bool store_selects_containers(const struct store *store);

/*
 * From now on, an attempt that a proxy's host and its upstream's both recorded is one record. Call
 * it once, with the times or the ids that later scans keep within. If it fails, so does the next
 * scan.
 */
void store_join_tiers(struct store *store, const struct store_query *range);

/* Does that afresh for other times or ids, if it had found anything to join. */
void store_rejoin_tiers(struct store *store, const struct store_query *range);

/* Goes by all of the files, whatever the time that is read. If this fails, so does the next scan.
 */
enum scope store_scope(struct store *store);

/*
 * Passes each record once, even if several files hold it, and never a mark. Each request has
 * `is_callback`. The order is close to time order, and the same for any order of the files. A store
 * can be scanned any number of times, stdin too, and every scan sees the same records.
 */
bool store_scan(struct store *store, const struct store_query *query, record_sink *sink,
		void *context);

/*
 * Passes every recognised callback or, if there is none, every request, whatever the selection.
 * Each has only its arrival, request and event, and tiers are not joined.
 */
bool store_scan_unselected(struct store *store, record_sink *sink, void *context);

/* After the last scan: warns of each path and provider of the selection that matched nothing. */
void store_warn_of_unmatched(const struct store *store);

/* Whether trace --slow left requests out of one of the files. store_open has warned of that. */
bool store_is_filtered(const struct store *store);

/* Sorted by host, then time, with overlaps merged. They last as long as the store. */
const struct store_period *store_coverage(const struct store *store, size_t *count);

/* No callback arrived from `since_at` until the time returned; NUMBER_NULL if none follows. */
int64_t store_next_callback_at(struct store *store, int64_t since_at);
