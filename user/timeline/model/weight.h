/* How many bytes of the heap things take, with malloc's share. */
#pragma once

#include "timeline/model/exchange.h"

static inline size_t weight_of_block(size_t size)
{
	return (size + sizeof(size_t) + 15) / 16 * 16;
}

/* Of a block from malloc, or 0 for NULL. */
size_t weight_at(const void *block);

/* With its share of uthash's buckets. */
static inline size_t weight_of_hashed(size_t size)
{
	return weight_of_block(size) + sizeof(UT_hash_bucket);
}

/* What a look allocates for a request on a traced port. It is counted with the request. */
#define WEIGHT_OF_GLIMPSE 112

/* With all that it points to, but for its exchanges. */
size_t weight_of_conn(const struct conn *conn);

struct weight {
	uint32_t bytes;
	uint32_t body_bytes; /* of those, the most that provider/ holds of its unfinished request */
};

struct weight weight_of_exchange(const struct exchange *exchange);

/* What provider/ keeps for reuse, and protocol/ likewise. */
#define WEIGHT_OF_SPARES (224 * 1024)
