/* Picks out the upstream tries among a callback's hops. Each gives NULL if there was no try. */
#pragma once

#include "record/record.h"

static inline const struct hop *tries_last(const struct callback *callback)
{
	return callback->hop_count > 1 ? &callback->hops[callback->hop_count - 1] : NULL;
}

/* Whether the upstream's own side of the last try was seen, so that a null there is evidence. */
static inline bool tries_was_followed(const struct callback *callback)
{
	return callback->hop_count > 1 && tries_last(callback)->pid != NUMBER_NULL &&
	       callback->segment_us[SEGMENT_REMOTE] == NUMBER_NULL;
}

/* The first try that failed, or else the last. A proxy in between only passes a failure on. */
static inline const struct hop *tries_suspect(const struct callback *callback)
{
	for (unsigned i = 1; i + 1 < callback->hop_count; i++) {
		const struct hop *hop = &callback->hops[i];

		if (hop->role != ROLE_PROXY && (hop->result > HOP_ANSWERED || hop->status >= 400))
			return hop;
	}
	return tries_last(callback);
}
