#include "reconcile/hosts.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "record/judge.h"

#define LOSS_REPORT_US (2 * SECOND_US) /* a loss record can come this long after the loss */

struct reconcile_host *reconcile_hosts_get(struct reconcile_hosts *hosts, const char *name)
{
	size_t length = strlen(name);
	struct reconcile_host *host;

	HASH_FIND_STR(hosts->all, name, host);
	if (host)
		return host;
	host = memory_checked(calloc(1, sizeof(*host) + length + 1));
	memcpy(host->name, name, length + 1);
	HASH_ADD(hh, hosts->all, name[0], length, host);
	return host;
}

/* Without a measured offset there is only the kernel's bound, which needs a running time daemon. */
static int64_t uncertainty_us(const struct clock_record *clock)
{
	if (clock->offset_us != NUMBER_NULL)
		return llabs(clock->offset_us) +
		       (clock->offset_error_us > 0 ? clock->offset_error_us : 0);
	return clock->synced == TRUTH_TRUE && clock->state != CLOCK_STATE_STALE
		       ? clock->max_error_us
		       : NUMBER_NULL;
}

static void add_request(struct reconcile_hosts *hosts, const struct record *record)
{
	const struct callback *request = &record->callback;
	struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);

	host->has_ids |= request->event_id[0] != '\0';
	if (!judge_is_opaque(request) || request->arrived_at == NUMBER_NULL)
		return;
	host->has_opaque = true;
	hosts->unreadable++;
	/* A send that is logged in whole seconds may seem to follow its own arrival. */
	*ARRAY_PUSH(host->losses, host->loss_count) = request->arrived_at;
	*ARRAY_PUSH(host->losses, host->loss_count) = request->arrived_at + SECOND_US;
}

void reconcile_hosts_add(struct reconcile_hosts *hosts, const struct record *record)
{
	if (record->type == RECORD_CALLBACK) {
		add_request(hosts, record);
	} else if (record->type == RECORD_LOSS ||
		   (record->type == RECORD_UNSEEN && record->unseen.reason != UNSEEN_NOT_HTTP)) {
		struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);

		*ARRAY_PUSH(host->losses, host->loss_count) = record_time(record);
		hosts->unreadable += record->type == RECORD_UNSEEN;
		host->has_opaque |= record->type == RECORD_UNSEEN &&
				    record->unseen.reason == UNSEEN_MULTIPLEXED;
	} else if (record->type == RECORD_CLOCK && record->clock.at != NUMBER_NULL) {
		struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);
		const struct clock_record *clock = &record->clock;

		*ARRAY_PUSH(host->clocks, host->clock_count) = (struct reconcile_clock){
			clock->at, clock->offset_us, uncertainty_us(clock), clock->state};
	}
}

void reconcile_hosts_sort(struct reconcile_hosts *hosts)
{
	for (struct reconcile_host *host = hosts->all; host; host = host->hh.next) {
		if (host->losses)
			qsort(host->losses, host->loss_count, sizeof(*host->losses), time_compare);
		if (host->clocks)
			qsort(host->clocks, host->clock_count, sizeof(*host->clocks), time_compare);
	}
}

void reconcile_hosts_clear(struct reconcile_hosts *hosts)
{
	struct reconcile_host *host = hosts->all;

	HASH_CLEAR(hh, hosts->all);
	for (struct reconcile_host *next; host; host = next) {
		next = host->hh.next;
		free(host->clocks);
		free(host->losses);
		free(host);
	}
}

static bool holds(const struct store_period *period, int64_t at)
{
	return period->from_at <= at && at <= period->to_at;
}

const struct store_period *reconcile_hosts_period_at(const struct reconcile_hosts *hosts,
						     int64_t at)
{
	const struct store_period *found = NULL;

	for (size_t i = 0; i < hosts->coverage_count; i++) {
		const struct store_period *period = &hosts->coverage[i];

		if (holds(period, at) && (!found || period->to_at > found->to_at))
			found = period;
	}
	return found;
}

const char *reconcile_hosts_not_recording(const struct reconcile_hosts *hosts, int64_t at)
{
	/* The periods of one host are next to each other. */
	for (size_t i = 0; i < hosts->coverage_count;) {
		const char *name = hosts->coverage[i].host;
		bool was_recording = false;

		for (; i < hosts->coverage_count && !strcmp(hosts->coverage[i].host, name); i++)
			was_recording |= holds(&hosts->coverage[i], at);
		if (!was_recording)
			return name;
	}
	return NULL;
}

/* The index of the first item that is not before `at`. Items begin with their time, and are sorted.
 */
static size_t first_from(const void *items, size_t count, size_t size, int64_t at)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (time_compare((const char *)items + middle * size, &at) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/*
 * A tracer that was paused, or whose output was stalled, reports its loss only afterwards. So a
 * loss may reach back to the last clock record, which shows that records were still getting out.
 */
static bool may_have_missed(const struct reconcile_host *host, int64_t from_at, int64_t to_at)
{
	size_t loss = first_from(host->losses, host->loss_count, sizeof(*host->losses), from_at);
	size_t clock = first_from(host->clocks, host->clock_count, sizeof(*host->clocks), to_at);

	if (host->has_opaque && !host->has_ids)
		return true;
	if (!host->losses || loss == host->loss_count)
		return false;
	return !host->clocks || clock == host->clock_count ||
	       host->clocks[clock].at + LOSS_REPORT_US > host->losses[loss];
}

bool reconcile_hosts_may_have_missed(const struct reconcile_hosts *hosts, int64_t from_at,
				     int64_t to_at)
{
	for (const struct reconcile_host *host = hosts->all; host; host = host->hh.next)
		if (may_have_missed(host, from_at, to_at))
			return true;
	return false;
}

struct reconcile_clock reconcile_host_clock_at(const struct reconcile_host *host, int64_t at)
{
	struct reconcile_clock nearest = {NUMBER_NULL, NUMBER_NULL, NUMBER_NULL, CLOCK_STATE_NULL};
	size_t after = first_from(host->clocks, host->clock_count, sizeof(nearest), at);
	int64_t distance_us = HOUR_US;

	for (size_t i = after ? after - 1 : 0; i <= after && i < host->clock_count; i++) {
		if (llabs(host->clocks[i].at - at) < distance_us) {
			nearest = host->clocks[i];
			distance_us = llabs(nearest.at - at);
		}
	}
	return nearest;
}
