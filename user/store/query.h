/* What a reader asks of stored records, and the periods that they cover. */
#pragma once

#include <string.h>

#include "record/fields.h"
#include "record/ids.h"

#define STORE_TYPE(type) (1U << (type))

#define STORE_NAMES_MAX 64

struct store_names {
	const char *all[STORE_NAMES_MAX];
	size_t count;
};

/* Which requests a command is about. All zeroes is the callbacks. docs/callbacks.md has the rule.
 */
struct store_selection {
	struct store_names paths;      /* prefixes; only these requests are read */
	struct store_names providers;  /* likewise, in any letter case */
	struct store_names containers; /* patterns; unlike those, they make no request a callback */
	bool all_requests;	       /* judge every request that is read */
};

#define STORE_IDS_MAX 900 /* each is a parameter, of which an older SQLite takes 999 */

struct store_id {
	enum id_kind kind;
	const char *text; /* not empty */
};

/* The callbacks that have any of these. With a count of 0, every record. */
struct store_ids {
	const struct store_id *all;
	size_t count;
};

static inline bool store_ids_have(const struct store_ids *ids, enum id_kind kind, const char *text)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->all[i].kind == kind && !strcmp(ids->all[i].text, text))
			return true;
	return false;
}

static inline bool store_ids_match(const struct store_ids *ids, const struct callback *callback)
{
	for (int kind = 0; kind < ID_KIND_COUNT && ids->count; kind++)
		if (store_ids_have(ids, kind, id_of(callback, kind)))
			return true;
	return !ids->count;
}

/* All zeroes asks for everything. */
struct store_query {
	int64_t since_at, until_at; /* since <= record_time() < until; 0 leaves that end open */
	struct store_ids ids;	    /* a database finds these by index */
	unsigned types;		    /* STORE_TYPE() bits */
	unsigned fields;	    /* enum field_set; the others may come back null */
	bool judged_only;	    /* leaves out the requests that are outside the scope */
	bool any_container;	    /* whatever the selection's containers */
	bool later_losses;	    /* adds the losses past until_at whose from_at is before it */
	int64_t *left_out;	    /* if set, those are added to it */
};

/* A time in which hooklag was recording on one host. */
struct store_period {
	char host[RECORD_HOST_SIZE];
	int64_t from_at, to_at;
};
