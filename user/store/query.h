/* What a reader asks of stored records, and the periods that they cover. */
#pragma once

#include "record/fields.h"
#include "record/record.h"

#define STORE_TYPE(type) (1U << (type))

/* All zeroes asks for everything. */
struct store_query {
	int64_t since_at, until_at; /* since <= record_time() < until; 0 leaves that end open */
	const char *event_id;	    /* only this event's callbacks, by index */
	unsigned types;		    /* STORE_TYPE() bits */
	unsigned fields;	    /* enum field_set; the others may come back null */
};

/* A time in which hooklag was recording on one host. */
struct store_period {
	char host[RECORD_HOST_SIZE];
	int64_t from_at, to_at;
};
