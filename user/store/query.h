/* What a reader asks of stored records, and the periods that they cover. */
#pragma once

#include "record/fields.h"
#include "record/record.h"

#define STORE_TYPE(type) (1U << (type))

#define STORE_NAMES_MAX 64

struct store_names {
	const char *all[STORE_NAMES_MAX];
	size_t count;
};

/* Which requests a command is about. All zeroes is the callbacks. docs/callbacks.md has the rule.
 */
struct store_selection {
	struct store_names paths;     /* prefixes; only these requests are read */
	struct store_names providers; /* likewise, in any letter case */
	bool all_requests;	      /* judge every request that is read */
};

/* All zeroes asks for everything. */
struct store_query {
	int64_t since_at, until_at; /* since <= record_time() < until; 0 leaves that end open */
	const char *event_id;	    /* only this event's callbacks, by index */
	unsigned types;		    /* STORE_TYPE() bits */
	unsigned fields;	    /* enum field_set; the others may come back null */
	bool judged_only;	    /* leaves out the requests that are outside the scope */
	int64_t *left_out;	    /* if set, those are added to it */
};

/* A time in which hooklag was recording on one host. */
struct store_period {
	char host[RECORD_HOST_SIZE];
	int64_t from_at, to_at;
};
