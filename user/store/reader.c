#include "store/reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/memory.h"
#include "store/merge.h"
#include "store/selector.h"
#include "store/tiers.h"

#define ALL_TYPES ((STORE_TYPE(RECORD_TYPE_COUNT) - 1) & ~STORE_TYPE(RECORD_MARK))

struct store {
	struct files files;
	struct selector *selector;
	struct tiers *tiers; /* NULL with nothing to join */
	/* Each takes a scan of its own, so it is put off until a request or the caller needs it. */
	bool knows_scope, knows_paths;
	enum scope scope;
	bool selects_containers, has_had_tiers;
};

static const struct source_query recognised_callbacks = {
	.since_at = INT64_MIN,
	.until_at = INT64_MAX,
	.types = STORE_TYPE(RECORD_CALLBACK),
	.fields = FIELDS_EVENT | FIELDS_REQUEST,
	.subset = SUBSET_RECOGNISED,
};

struct store *store_open(char *const *paths, size_t count, complaint *complain)
{
	struct store *store = memory_checked(calloc(1, sizeof(*store)));

	store_select(store, &(struct store_selection){0});
	if (files_open(&store->files, paths, count, complain))
		return store;
	store_close(store);
	return NULL;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	selector_free(store->selector);
	tiers_free(store->tiers);
	files_close(&store->files);
	free(store);
}

void store_select(struct store *store, const struct store_selection *selection)
{
	selector_free(store->selector);
	store->selector = selector_new(selection);
	store->scope = selection->all_requests ? SCOPE_ALL : SCOPE_CALLBACKS;
	store->knows_scope = selection->all_requests || selector_narrows(store->selector);
	store->knows_paths = false;
	store->selects_containers = selection->containers.count;
}

bool store_selects_containers(const struct store *store)
{
	return store->selects_containers;
}

void store_join_tiers(struct store *store, const struct store_query *range)
{
	store->tiers = tiers_find(&store->files, range);
	store->has_had_tiers |= store->tiers != NULL;
}

void store_rejoin_tiers(struct store *store, const struct store_query *range)
{
	if (!store->has_had_tiers)
		return;
	tiers_free(store->tiers);
	store_join_tiers(store, range);
}

enum scope store_scope(struct store *store)
{
	if (!store->knows_scope) {
		struct merge *merge = merge_begin(&store->files, &recognised_callbacks);

		store->scope = merge_next(merge) ? SCOPE_CALLBACKS : SCOPE_UNRECOGNISED;
		store->knows_scope = true;
		merge_end(merge);
	}
	return store->scope;
}

static void learn_paths(struct store *store)
{
	if (store_scope(store) != SCOPE_UNRECOGNISED) {
		struct merge *merge = merge_begin(&store->files, &recognised_callbacks);

		for (const struct record *record; (record = merge_next(merge));)
			selector_learn(store->selector, &record->callback);
		merge_end(merge);
	}
	store->knows_paths = true;
}

/* Sorts the request, and returns whether the scan is to pass it on. */
static bool take(struct store *store, const struct store_query *query, struct callback *request)
{
	if (!store->knows_paths && selector_needs_paths(store->selector, request))
		learn_paths(store);
	if (!selector_take(store->selector, request))
		return false;
	if (!query->judged_only || request->is_callback == TRUTH_TRUE ||
	    scope_has(store_scope(store), request))
		return true;
	if (query->left_out)
		++*query->left_out;
	return false;
}

#define HOST_SLOTS 1024

static int64_t *left_out_of(int64_t counts[HOST_SLOTS], const struct record *record)
{
	return &counts[XXH3_64bits(record->host, strlen(record->host)) % HOST_SLOTS];
}

/* Failed connections are set against all of a host's requests, so they say how many are missing. */
static void tell_left_out(int64_t *count, struct connection_record *connection)
{
	if (*count && connection->other_requests < INT64_MAX - *count)
		connection->other_requests = MAX(connection->other_requests, 0) + *count;
	*count = 0;
}

/* --path and --provider can neither select an opaque request nor pass over it. */
static void tell_unseen(const struct record *request, record_sink *sink, void *context)
{
	struct record record;

	record_init(&record, RECORD_UNSEEN);
	memcpy(record.host, request->host, sizeof(record.host));
	record.unseen.at = request->callback.arrived_at;
	record.unseen.reason = UNSEEN_TLS_UNREADABLE;
	record.unseen.count = 1;
	record.unseen.container = request->callback.container;
	sink(context, &record);
}

/* Whether a request that the trace took for no callback could be judged here, and so is evidence.
 */
static bool may_judge_others(struct store *store)
{
	return selector_has_paths(store->selector) || store_scope(store) != SCOPE_CALLBACKS;
}

bool store_scan(struct store *store, const struct store_query *query, record_sink *sink,
		void *context)
{
	struct source_query wanted = {
		.since_at = query->since_at ?: INT64_MIN,
		.until_at = query->until_at ?: INT64_MAX,
		.ids = query->ids,
		.types = (query->types ?: ALL_TYPES) &
			 (query->ids.count ? STORE_TYPE(RECORD_CALLBACK) : ALL_TYPES),
		.fields = query->fields && !store->tiers ? query->fields : FIELDS_ALL,
		.later_losses = query->later_losses,
		.to_sort = true,
	};

	wanted.fields |= selector_fields(store->selector);
	if (store->tiers)
		tiers_begin_scan(store->tiers);

	struct merge *merge = merge_begin(&store->files, &wanted);
	int64_t left_out[HOST_SLOTS] = {0};

	for (struct record *record; (record = merge_next(merge));) {
		bool is_request = record->type == RECORD_CALLBACK;

		if (is_request && store->tiers)
			record = tiers_apply(store->tiers, record, &wanted);
		if (!record || (!query->any_container && !selector_admits(store->selector, record)))
			continue;
		if (record->type == RECORD_CONNECTION)
			tell_left_out(left_out_of(left_out, record), &record->connection);
		if (record->type == RECORD_LOSS && record->loss.other_requests > 0 &&
		    may_judge_others(store))
			record->loss.other_requests = NUMBER_NULL;
		if (!is_request || take(store, query, &record->callback))
			sink(context, record);
		else if (judge_is_opaque(&record->callback) &&
			 wanted.types & STORE_TYPE(RECORD_UNSEEN))
			tell_unseen(record, sink, context);
		else
			++*left_out_of(left_out, record);
	}
	return merge_end(merge);
}

bool store_scan_unselected(struct store *store, record_sink *sink, void *context)
{
	static const enum subset subsets[] = {SUBSET_RECOGNISED, SUBSET_ALL};
	struct source_query query = recognised_callbacks;
	bool has_any = false;

	for (size_t i = 0; i < ARRAY_SIZE(subsets) && !has_any; i++) {
		query.subset = subsets[i];

		struct merge *merge = merge_begin(&store->files, &query);

		for (const struct record *record; (record = merge_next(merge)); has_any = true)
			sink(context, record);
		if (!merge_end(merge))
			return false;
	}
	return true;
}

void store_warn_of_unmatched(const struct store *store)
{
	if (!store->files.failed)
		selector_warn(store->selector, store->files.shared.complain);
}

bool store_is_filtered(const struct store *store)
{
	for (size_t i = 0; i < store->files.count; i++)
		if (store->files.sources[i].is_filtered)
			return true;
	return false;
}

const struct store_period *store_coverage(const struct store *store, size_t *count)
{
	*count = store->files.shared.coverage.count;
	return store->files.shared.coverage.periods;
}

int64_t store_next_callback_at(struct store *store, int64_t since_at)
{
	struct files *files = &store->files;
	int64_t at = INT64_MAX;

	for (size_t i = 0; !files->failed && i < files->count; i++) {
		struct source *source = &files->sources[i];

		files->failed = !source->kind->next_callback(source, since_at, &at);
	}
	progress_clear(&files->shared.progress);
	/* After a failure any time will do: the caller scans from it, and that scan fails. */
	if (files->failed)
		return since_at ?: 1;
	return at == INT64_MAX ? NUMBER_NULL : at;
}
