#include "record/sorter.h"

#include <string.h>
#include <strings.h>
#include <xxhash.h>

#include "base/array.h"

/* Browsers cancel requests at once, before any server could read them. */
#define QUEUED_US 250000

static uint64_t hash_path(const char *path)
{
	size_t length = strlen(path);

	/* A redirect that adds a slash is one of the ways to refuse a callback. */
	length -= length > 1 && path[length - 1] == '/';
	return XXH3_64bits(path, length) | 1;
}

/* The slot that holds the hash, or the free one where it belongs. */
static size_t find_slot(const struct sorter *sorter, uint64_t hash)
{
	size_t slot = (hash >> 1) % ARRAY_SIZE(sorter->path_hashes);

	while (sorter->path_hashes[slot] && sorter->path_hashes[slot] != hash)
		slot = (slot + 1) % ARRAY_SIZE(sorter->path_hashes);
	return slot;
}

void sorter_learn(struct sorter *sorter, const char *path)
{
	if (sorter->path_count == SORTER_PATHS_MAX)
		return;

	uint64_t hash = hash_path(path), *slot = &sorter->path_hashes[find_slot(sorter, hash)];

	sorter->path_count += !*slot;
	*slot = hash;
}

bool sorter_knows_path(const struct sorter *sorter, const char *path)
{
	return sorter->path_hashes[find_slot(sorter, hash_path(path))];
}

static bool is_named_for_callbacks(const char *path)
{
	static const char *const words[] = {"webhook",	 "webhooks", "callback",
					    "callbacks", "notify",   "ipn"};

	for (size_t length; *path; path += length + !!path[length]) {
		length = strcspn(path, "/-_.");
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (strlen(words[i]) == length && !strncasecmp(words[i], path, length))
				return true;
	}
	return false;
}

/* Such a shop tells its routes apart by the query, which is not kept. */
static bool is_front_controller(const char *path)
{
	return !strcmp(path, "/") || !strcmp(path, "/index.php");
}

/* An app redirects a browser after most of its forms, so that alone is no sign of a refusal. */
static bool was_turned_away(const struct callback *request)
{
	return judge_is_unacked(request) &&
	       (request->status / 100 != 3 || request->answered_by == ANSWERED_BY_EDGE ||
		(request->read_whole == TRUTH_FALSE && !is_front_controller(request->path)));
}

/* Had a request that was read whole been a callback, it would have been recognised. */
bool sorter_may_belong(const struct callback *request)
{
	return request->read_whole != TRUTH_TRUE && judge_is_post(request);
}

bool sorter_looks_like_callback(const struct callback *request)
{
	/* A scanner's guess at such a name gets a 404 or a 405. */
	return judge_is_post(request) && request->status != 404 && request->status != 405 &&
	       is_named_for_callbacks(request->path);
}

bool sorter_is_callback(const struct sorter *sorter, const struct callback *request)
{
	if (judge_is_recognised(request))
		return true;
	if (!sorter_may_belong(request))
		return false;
	if (sorter_knows_path(sorter, request->path))
		return was_turned_away(request) ||
		       (request->read_whole == TRUTH_FALSE && !is_front_controller(request->path));
	return sorter->path_count && request->status >= 300 &&
	       (request->read_whole == TRUTH_FALSE || request->answered_by == ANSWERED_BY_EDGE) &&
	       sorter_looks_like_callback(request);
}

bool sorter_was_never_read(const struct callback *request)
{
	static const enum segment queues[] = {SEGMENT_EDGE_BACKLOG, SEGMENT_EDGE_WAIT,
					      SEGMENT_APP_BACKLOG, SEGMENT_APP_WAIT};

	if (request->method[0] || request->edge_at != NUMBER_NULL ||
	    request->status != NUMBER_NULL || judge_is_recognised(request))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		if (request->segment_us[queues[i]] >= QUEUED_US)
			return true;
	return false;
}

bool sorter_is_likely(const struct callback *request)
{
	/* A wide --path takes long polls and streams for callbacks too. */
	return request->provider[0] || request->event_id[0] || request->payment_id[0] ||
	       request->order_id[0] ||
	       (request->is_callback == TRUTH_TRUE && judge_is_post(request)) ||
	       sorter_looks_like_callback(request) || sorter_was_never_read(request);
}

const char *scope_name(enum scope scope)
{
	static const char *const names[] = {
		[SCOPE_CALLBACKS] = "callbacks",
		[SCOPE_UNRECOGNISED] = "unrecognised",
		[SCOPE_ALL] = "all",
	};
	ARRAY_COVERS(names, SCOPE_COUNT);

	return names[scope];
}
