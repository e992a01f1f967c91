#include "report/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/container.h"
#include "record/fields.h"
#include "record/served.h"
#include "report/periods.h"

#define GROUPS_MAX 1000
#define GROUP_OTHER "(other)"
#define KEY_SIZE RECORD_PATH_SIZE
/* Hours are read this many at a time, which bounds memory however long the history is. */
#define WINDOW_HOURS 336

/* The groups while they are being filled. */
struct table {
	const struct groups_request *request;
	struct group *all;
	struct group
		*latest; /* of the last callback, which most often shares its hour with the next */
	bool overflowed; /* keys past GROUPS_MAX went into GROUP_OTHER */
};

const struct grouping groupings[] = {
	[BY_NOTHING] = {"all", 0},
	[BY_HOUR] = {"hour", 0},
	[BY_HOST] = {"host", FIELDS_ID},
	[BY_CONTAINER] = {"container", FIELDS_ID | FIELDS_REQUEST | FIELDS_HOPS},
	[BY_POD] = {"pod", FIELDS_REQUEST | FIELDS_HOPS},
	[BY_PATH] = {"path", FIELDS_REQUEST},
	[BY_PROVIDER] = {"provider", FIELDS_EVENT},
	[BY_WORKER] = {"worker", FIELDS_ID | FIELDS_HOPS},
};
ARRAY_COVERS(groupings, BY_COUNT);

const struct group_rank group_ranks[] = {{"p50", 50}, {"p95", 95}, {"p99", 99}, {"max", 100}};

/* The host of its last hop. */
static const char *last_host(const struct record *record)
{
	const struct callback *callback = &record->callback;
	const char *host =
		callback->hop_count ? callback->hops[callback->hop_count - 1].on_host : "";

	return *host ? host : record->host;
}

/* A pod's name is the same from every node, and any other container's only on its own host. */
static const char *container_key(const struct record *record, char key[KEY_SIZE])
{
	const struct container *container = served_by(&record->callback);
	char label[CONTAINER_LABEL_SIZE];

	if (!*container->name)
		return "";
	snprintf(key, KEY_SIZE, "%s/%s",
		 *container->pod ? container_label(container, label) : last_host(record),
		 container->name);
	return key;
}

static const char *pod_key(const struct record *record, char key[KEY_SIZE])
{
	const struct container *container = served_by(&record->callback);

	return *container->pod ? container_label(container, key) : "";
}

static const char *worker_key(const struct record *record, char key[KEY_SIZE])
{
	const struct callback *callback = &record->callback;

	if (!callback->hop_count)
		return "";

	const struct hop *hop = &callback->hops[callback->hop_count - 1];

	if (hop->role != ROLE_APP || hop->pid == NUMBER_NULL)
		return "";
	snprintf(key, KEY_SIZE, "%s/%s/%lld", last_host(record), hop->name, (long long)hop->pid);
	return key;
}

static const char *key_of(const struct table *table, const struct record *record, int64_t hour_at,
			  char key[KEY_SIZE])
{
	switch (table->request->by) {
	case BY_HOUR:
		return timestamp_format(key, hour_at, table->request->zone);
	case BY_HOST:
		return record->host;
	case BY_CONTAINER:
		return container_key(record, key);
	case BY_POD:
		return pod_key(record, key);
	case BY_PATH:
		return record->callback.path;
	case BY_PROVIDER:
		return record->callback.provider;
	case BY_WORKER:
		return worker_key(record, key);
	default:
		return groupings[BY_NOTHING].name;
	}
}

static struct group *find(const struct table *table, const char *key)
{
	struct group *group;

	HASH_FIND_STR(table->all, key, group);
	return group;
}

static struct group *create(struct table *table, const char *key)
{
	size_t length = strlen(key);
	struct group *group = memory_checked(calloc(1, sizeof(*group) + length + 1));

	memcpy(group->key, key, length + 1);
	HASH_ADD(hh, table->all, key[0], length, group);
	return group;
}

static void destroy(struct table *table, struct group *group)
{
	HASH_DEL(table->all, group); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash
	percentiles_free(&group->total);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&group->segments[i]);
	for (int i = 0; i < LAG_COUNT; i++)
		percentiles_free(&group->lags[i]);
	wait_rows_free(&group->waits);
	free(group);
	table->latest = NULL;
}

static struct group *group_of(struct table *table, const struct record *record)
{
	int64_t at = record->callback.arrived_at, hour_at = 0;
	char buffer[KEY_SIZE];

	if (table->request->by == BY_HOUR)
		hour_at = period_start_at(table->request->zone, at, HOUR_US);
	if (table->request->by <= BY_HOUR && table->latest && table->latest->hour_at == hour_at)
		return table->latest;

	const char *key = key_of(table, record, hour_at, buffer);
	struct group *group = find(table, key);

	if (!group && HASH_COUNT(table->all) >= GROUPS_MAX) {
		table->overflowed = true;
		key = GROUP_OTHER;
		group = find(table, key);
	}
	table->latest = group ?: create(table, key);
	table->latest->hour_at = hour_at;
	return table->latest;
}

static void add(void *context, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct group *group = group_of(context, record);

	group->count++;
	percentiles_add(&group->total, callback->total_us);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_add(&group->segments[i], callback->segment_us[i]);
	for (int i = 0; i < LAG_COUNT; i++)
		percentiles_add(&group->lags[i], callback->lag_us[i]);
	wait_rows_add(&group->waits, callback);
}

/*
 * Leaves only the commonest keys in the table, so that a scanner's paths cannot push a real one
 * into GROUP_OTHER. This is Misra and Gries's count: a key with over 1/GROUPS_MAX of the callbacks
 * stays.
 */
static void elect(void *context, const struct record *record)
{
	struct table *table = context;
	char buffer[KEY_SIZE];
	const char *key = key_of(table, record, 0, buffer);
	struct group *group = find(table, key), *next;

	if (group || HASH_COUNT(table->all) < GROUPS_MAX) {
		(group ?: create(table, key))->count++;
		return;
	}
	HASH_ITER(hh, table->all, group, next) {
		if (!--group->count)
			destroy(table, group);
	}
}

static void restart(struct table *table)
{
	for (struct group *group = table->all; group; group = group->hh.next)
		group->count = 0;
}

static int compare(const struct group *a, const struct group *b)
{
	if (a->hour_at != b->hour_at)
		return a->hour_at < b->hour_at ? -1 : 1;
	return a->count != b->count ? (a->count > b->count ? -1 : 1) : strcmp(a->key, b->key);
}

/* Also drops the groups that no callback went into. */
static void sort(struct table *table)
{
	struct group *group, *next;

	HASH_ITER(hh, table->all, group, next) {
		if (!group->count)
			destroy(table, group);
		else
			wait_rows_sort(&group->waits);
	}
	HASH_SORT(table->all, compare);
}

static void clear(struct table *table)
{
	while (table->all)
		destroy(table, table->all);
	table->overflowed = false;
}

/* Reads the callbacks of one query. Where they have too many keys, that takes three passes. */
static bool read_range(struct store *store, const struct store_query *query,
		       const struct groups_request *request, groups_sink *sink, void *context)
{
	struct table table = {.request = request};
	struct store_query counting = *query;

	counting.left_out = request->left_out;

	bool good = store_scan(store, &counting, add, &table);

	if (good && table.overflowed) {
		request->complain(
			"warning: over %d groups; the rare ones are summed up as " GROUP_OTHER,
			GROUPS_MAX);
		clear(&table);
		good = store_scan(store, query, elect, &table);
		restart(&table);
		good = good && store_scan(store, query, add, &table);
	}
	sort(&table);
	if (good && table.all)
		sink(context, &(struct groups){request->by, table.all});
	clear(&table);
	return good;
}

bool groups_read(struct store *store, const struct groups_request *request, groups_sink *sink,
		 void *context)
{
	struct store_query query = {
		.since_at = request->since_at,
		.until_at = request->until_at,
		.types = STORE_TYPE(RECORD_CALLBACK),
		.fields = FIELDS_SEGMENTS | FIELDS_LAGS | FIELDS_HANDLER |
			  groupings[request->by].fields,
		.judged_only = true,
	};
	int64_t end_at = request->until_at ?: INT64_MAX;

	if (request->by != BY_HOUR)
		return read_range(store, &query, request, sink, context);
	for (int64_t at = request->since_at ?: 1;
	     (at = store_next_callback_at(store, at)) != NUMBER_NULL && at < end_at;
	     at = query.until_at) {
		query.since_at = at;
		query.until_at =
			MIN(period_start_at(request->zone, at + WINDOW_HOURS * HOUR_US, HOUR_US),
			    end_at);
		if (!read_range(store, &query, request, sink, context))
			return false;
	}
	return true;
}
