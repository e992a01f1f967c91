#include "report/groups.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/fields.h"

#define KEY_SIZE RECORD_PATH_SIZE

const struct grouping groupings[BY_COUNT] = {
	[BY_NOTHING] = {"all", 0},
	[BY_HOUR] = {"hour", 0},
	[BY_HOST] = {"host", FIELDS_ID},
	[BY_PATH] = {"path", FIELDS_REQUEST},
	[BY_PROVIDER] = {"provider", FIELDS_EVENT},
	[BY_WORKER] = {"worker", FIELDS_ID | FIELDS_HOPS},
};

int64_t groups_hour_at(const struct zone *zone, int64_t at)
{
	int64_t offset_us = zone_offset_s(zone, at) * SECOND_US;

	return calendar_floor(at + offset_us, HOUR_US) - offset_us;
}

static const char *worker_key(const struct record *record, char key[KEY_SIZE])
{
	const struct callback *callback = &record->callback;

	if (!callback->hop_count)
		return "";

	const struct hop *hop = &callback->hops[callback->hop_count - 1];

	if (hop->role != ROLE_APP || hop->pid == NUMBER_NULL)
		return "";
	snprintf(key, KEY_SIZE, "%s/%s/%lld", record->host, hop->name, (long long)hop->pid);
	return key;
}

static const char *key_of(const struct groups *groups, const struct record *record, int64_t hour_at,
			  char key[KEY_SIZE])
{
	switch (groups->by) {
	case BY_HOUR:
		return timestamp_format(key, hour_at, groups->zone);
	case BY_HOST:
		return record->host;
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

static struct group *find(const struct groups *groups, const char *key)
{
	struct group *group;

	HASH_FIND_STR(groups->all, key, group);
	return group;
}

static struct group *create(struct groups *groups, const char *key)
{
	size_t length = strlen(key);
	struct group *group = calloc(1, sizeof(*group) + length + 1);

	if (!group)
		abort();
	memcpy(group->key, key, length + 1);
	HASH_ADD(hh, groups->all, key[0], length, group);
	return group;
}

static void destroy(struct groups *groups, struct group *group)
{
	HASH_DEL(groups->all, group); // NOLINT(clang-analyzer-unix.Malloc): it misreads uthash
	percentiles_free(&group->total);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_free(&group->segments[i]);
	for (int i = 0; i < LAG_COUNT; i++)
		percentiles_free(&group->lags[i]);
	free(group);
	groups->latest = NULL;
}

static struct group *group_of(struct groups *groups, const struct record *record)
{
	int64_t at = record->callback.arrived_at, hour_at = 0;
	char buffer[KEY_SIZE];

	if (groups->by == BY_HOUR)
		hour_at = groups_hour_at(groups->zone, at);
	if (groups->by <= BY_HOUR && groups->latest && groups->latest->hour_at == hour_at)
		return groups->latest;

	const char *key = key_of(groups, record, hour_at, buffer);
	struct group *group = find(groups, key);

	if (!group && HASH_COUNT(groups->all) >= GROUPS_MAX) {
		groups->overflowed = true;
		key = GROUP_OTHER;
		group = find(groups, key);
	}
	groups->latest = group ?: create(groups, key);
	groups->latest->hour_at = hour_at;
	return groups->latest;
}

void groups_add(void *context, const struct record *record)
{
	const struct callback *callback = &record->callback;
	struct group *group = group_of(context, record);

	group->count++;
	percentiles_add(&group->total, callback->total_us);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		percentiles_add(&group->segments[i], callback->segment_us[i]);
	for (int i = 0; i < LAG_COUNT; i++)
		percentiles_add(&group->lags[i], callback->lag_us[i]);
}

/* Misra and Gries's count: any key with over 1/GROUPS_MAX of the callbacks survives it. */
void groups_elect(void *context, const struct record *record)
{
	struct groups *groups = context;
	char buffer[KEY_SIZE];
	const char *key = key_of(groups, record, 0, buffer);
	struct group *group = find(groups, key), *next;

	if (group || HASH_COUNT(groups->all) < GROUPS_MAX) {
		(group ?: create(groups, key))->count++;
		return;
	}
	HASH_ITER(hh, groups->all, group, next) {
		if (!--group->count)
			destroy(groups, group);
	}
}

void groups_restart(struct groups *groups)
{
	for (struct group *group = groups->all; group; group = group->hh.next)
		group->count = 0;
}

static int compare(const struct group *a, const struct group *b)
{
	if (a->hour_at != b->hour_at)
		return a->hour_at < b->hour_at ? -1 : 1;
	return a->count != b->count ? (a->count > b->count ? -1 : 1) : strcmp(a->key, b->key);
}

void groups_sort(struct groups *groups)
{
	struct group *group, *next;

	HASH_ITER(hh, groups->all, group, next) {
		if (!group->count)
			destroy(groups, group);
	}
	HASH_SORT(groups->all, compare);
}

void groups_clear(struct groups *groups)
{
	while (groups->all)
		destroy(groups, groups->all);
	groups->overflowed = false;
}
