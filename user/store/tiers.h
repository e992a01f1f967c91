/* One attempt that was recorded on several hosts, as one record. docs/tiers.md describes it. */
#pragma once

#include "store/files.h"

struct tiers;

/* Of `range`, the times and the event count. NULL where there is nothing to join. */
struct tiers *tiers_find(struct files *files, const struct store_query *range);
void tiers_free(struct tiers *tiers);

/*
 * Takes a request with all its fields. Returns NULL for one that is a part of another host's
 * record, and otherwise the request with its own parts joined, which lasts until the next call.
 * `is_by_event` says that the scan gives only records that have an event id of their own.
 */
struct record *tiers_apply(struct tiers *tiers, struct record *request, bool is_by_event);
