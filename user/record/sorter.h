/* Tells callbacks from the other requests that share their port. docs/callbacks.md has the rule. */
#pragma once

#include <stddef.h>

#include "record/judge.h"

/* Which requests are judged. */
enum scope {
	SCOPE_CALLBACKS,
	SCOPE_UNRECOGNISED, /* every request, because no callback was recognised */
	SCOPE_ALL,	    /* every request, because the user asked */
	SCOPE_COUNT
};

#define SORTER_PATHS_MAX 2048

/* The paths on which callbacks were recognised. All zeroes knows none. */
struct sorter {
	uint64_t path_hashes[2 * SORTER_PATHS_MAX];
	size_t path_count;
};

/* Takes the path of a recognised callback. Those past SORTER_PATHS_MAX are not kept. */
void sorter_learn(struct sorter *sorter, const char *path);

bool sorter_knows_path(const struct sorter *sorter, const char *path);

/* Whether it is recognised, or plainly belongs with those that were. */
bool sorter_is_callback(const struct sorter *sorter, const struct callback *request);

/* Whether one that is not recognised could be a callback, given the right paths. */
bool sorter_may_belong(const struct callback *request);

/* A POST or PUT to a path that exists, and has a word such as "webhook" in it. */
bool sorter_looks_like_callback(const struct callback *request);

/* It waited in a queue until it ended, and so nobody can say that it was no callback. */
bool sorter_was_never_read(const struct callback *request);

/*
 * Whether something speaks for a judged request's being a callback, or for a callback's faring no
 * better. That all requests are judged does not, and nor does an opaque one's being unknown.
 */
bool sorter_is_likely(const struct callback *request);

/* The value of `is_callback`. Nobody can say of an opaque request that it is one, or is not. */
static inline enum truth sorter_truth(const struct callback *request, bool is_callback)
{
	return is_callback ? TRUTH_TRUE : judge_is_opaque(request) ? TRUTH_NULL : TRUTH_FALSE;
}

/* Whether a request that has been sorted, and so has `is_callback`, is among those judged. */
static inline bool scope_has(enum scope scope, const struct callback *request)
{
	return scope != SCOPE_CALLBACKS || request->is_callback == TRUTH_TRUE ||
	       judge_is_opaque(request) || sorter_was_never_read(request);
}

/* Whether a record is known to be of the port's other traffic, which gives way in a full queue. */
static inline bool sorter_is_other_traffic(const struct record *record)
{
	return record->type == RECORD_CALLBACK && record->callback.is_callback == TRUTH_FALSE &&
	       !scope_has(SCOPE_CALLBACKS, &record->callback);
}

/* Whether it is of that traffic, and no later record could show it to be a callback after all. */
static inline bool sorter_is_no_evidence(const struct record *record)
{
	return sorter_is_other_traffic(record) && !sorter_may_belong(&record->callback) &&
	       !sorter_looks_like_callback(&record->callback);
}

/* "callbacks", "unrecognised" or "all", as JSON has it. */
const char *scope_name(enum scope scope);

/* What every output says under SCOPE_UNRECOGNISED. */
#define SCOPE_UNRECOGNISED_NOTE                                                                    \
	"No callback was recognised, so every request on the port is judged. Give --path, or "     \
	"trace with --id, to pick the callbacks out."
