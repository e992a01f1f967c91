/* Records that wait for the database, packed to a tenth of their size. Private to store/write/. */
#pragma once

#include <stddef.h>

#include "record/record.h"

#define BATCH_SIZE (2 << 20)

struct batch {
	size_t used;
	char bytes[BATCH_SIZE];
};

/* False if it does not fit in the first `limit` bytes. */
bool batch_add(struct batch *batch, const struct record *record, size_t limit);

/* Empties it. The memory that a backlog took is given back. */
void batch_clear(struct batch *batch);

/* Unpacks the record at `offset`, which starts at 0, and moves it on. False at the end. */
bool batch_next(const struct batch *batch, size_t *offset, struct record *record);
