/* What is remembered of each payment event. When it is full, the longest unseen are forgotten. */
#pragma once

#include "record/ids.h"
#include "timeline/model/exchange.h"

struct attempts *attempts_new(void);
void attempts_free(struct attempts *attempts);

/* The most memory that it takes. */
size_t attempts_weight(bool keeps_receipts);

/* Starts to bring the counts of this id into the cache. */
void attempts_prefetch(const struct attempts *attempts, uint64_t id);

/* Counts one more attempt at the event, and returns its number. */
uint32_t attempts_count(struct attempts *attempts, struct event_key key);

/* Keeps the receipt under its event_key, unless that of a later attempt is there. */
void attempts_keep_receipt(struct attempts *attempts, const struct receipt *receipt);
struct receipt *attempts_receipt(struct attempts *attempts, uint64_t event_key);
