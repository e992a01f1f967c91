#include "reconcile/hosts.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/time.h"
#include "record/judge.h"
#include "record/names.h"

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

	host->has_ids |= request->event_id[0] || request->payment_id[0] || request->order_id[0];
	if (!judge_is_opaque(request))
		return;
	host->has_opaque = true;
	hosts->unreadable++;
	/* A send that is logged in whole seconds may seem to follow its own arrival. */
	*ARRAY_PUSH(host->losses, host->loss_count) = request->arrived_at;
	*ARRAY_PUSH(host->losses, host->loss_count) = request->arrived_at + SECOND_US;
}

static void add_loss(struct reconcile_hosts *hosts, const struct record *record)
{
	const struct loss *loss = &record->loss;
	struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);

	if (loss->from_at == NUMBER_NULL || loss->from_at > loss->at)
		*ARRAY_PUSH(host->losses, host->loss_count) = loss->at;
	else
		reconcile_moments_add(strcmp(loss->where, "purge") ? &hosts->missed
								   : &hosts->purged,
				      (struct reconcile_span){loss->from_at, loss->at}, "");
}

/* The time in which nothing listened is already outside the coverage. */
static bool may_hide_callbacks(enum unseen_reason reason)
{
	return reason != UNSEEN_NOT_HTTP && reason != UNSEEN_NO_LISTENER;
}

static void add_unseen(struct reconcile_hosts *hosts, const struct record *record)
{
	struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);

	*ARRAY_PUSH(host->losses, host->loss_count) = record->unseen.at;
	hosts->unreadable++;
	host->has_opaque |= record->unseen.reason == UNSEEN_MULTIPLEXED;
}

static void add_clock(struct reconcile_hosts *hosts, const struct record *record)
{
	struct reconcile_host *host = reconcile_hosts_get(hosts, record->host);
	const struct clock_record *clock = &record->clock;

	*ARRAY_PUSH(host->clocks, host->clock_count) = (struct reconcile_clock){
		clock->at, clock->offset_us, uncertainty_us(clock), clock->state};
}

void reconcile_hosts_add(struct reconcile_hosts *hosts, const struct record *record)
{
	int64_t at = record_time(record);

	if (at == NUMBER_NULL)
		return;
	if (record->type == RECORD_CALLBACK)
		add_request(hosts, record);
	else if (record->type == RECORD_LOSS && !judge_lost_only_others(&record->loss))
		add_loss(hosts, record);
	else if (record->type == RECORD_UNSEEN && may_hide_callbacks(record->unseen.reason))
		add_unseen(hosts, record);
	else if (record->type == RECORD_CLOCK)
		add_clock(hosts, record);
	else if (record->type == RECORD_CONNECTION && record->connection.outcome &&
		 record->connection.outcome != CONNECTION_NO_REQUEST)
		reconcile_moments_add(&hosts->failures, (struct reconcile_span){at, at},
				      connection_outcome_names[record->connection.outcome]);
}

/*
 * A tracer that was paused, or whose output was stalled, reports its loss only afterwards. So a
 * loss may reach back to the last clock record, which shows that records were still getting out.
 */
static void add_missed(struct reconcile_hosts *hosts, const struct reconcile_host *host)
{
	if (host->has_opaque && !host->has_ids)
		reconcile_moments_add(&hosts->missed, (struct reconcile_span){INT64_MIN, INT64_MAX},
				      "");
	for (size_t i = 0; i < host->loss_count; i++) {
		int64_t at = host->losses[i];
		size_t after = reconcile_first_from(host->clocks, host->clock_count,
						    sizeof(*host->clocks), at - LOSS_REPORT_US + 1);

		reconcile_moments_add(
			&hosts->missed,
			(struct reconcile_span){after ? host->clocks[after - 1].at + 1 : INT64_MIN,
						at},
			"");
	}
}

static int by_name(const struct reconcile_host *a, const struct reconcile_host *b)
{
	return strcmp(a->name, b->name);
}

void reconcile_hosts_sort(struct reconcile_hosts *hosts)
{
	for (size_t i = 0; i < hosts->coverage_count; i++) {
		const struct store_period *period = &hosts->coverage[i];

		reconcile_moments_add(&reconcile_hosts_get(hosts, period->host)->recording,
				      (struct reconcile_span){period->from_at, period->to_at}, "");
	}
	HASH_SORT(hosts->all, by_name);
	for (struct reconcile_host *host = hosts->all; host; host = host->hh.next) {
		if (host->clocks)
			qsort(host->clocks, host->clock_count, sizeof(*host->clocks), time_compare);
		reconcile_moments_sort(&host->recording);
		add_missed(hosts, host);
	}
	reconcile_moments_sort(&hosts->missed);
	reconcile_moments_sort(&hosts->purged);
	reconcile_moments_sort(&hosts->failures);
}

void reconcile_hosts_clear(struct reconcile_hosts *hosts)
{
	for (struct reconcile_host *host = hosts->all; host; host = host->hh.next) {
		free(host->clocks);
		free(host->losses);
		free(host->recording.all);
	}
	HASH_FREE_ALL(hosts->all);
	free(hosts->missed.all);
	free(hosts->purged.all);
	free(hosts->failures.all);
}

static int64_t recording_until(const struct reconcile_host *host, struct reconcile_span span)
{
	const struct reconcile_moment *period = reconcile_moments_find(&host->recording, span);

	return period && period->from_at <= span.from_at && span.to_at <= period->to_at
		       ? period->to_at
		       : NUMBER_NULL;
}

int64_t reconcile_hosts_recording_until(const struct reconcile_hosts *hosts,
					struct reconcile_span span)
{
	int64_t until_at = NUMBER_NULL;

	for (const struct reconcile_host *host = hosts->all; host; host = host->hh.next)
		time_keep_earlier(&until_at, recording_until(host, span));
	return until_at;
}

const char *reconcile_hosts_not_recording(const struct reconcile_hosts *hosts,
					  struct reconcile_span span)
{
	for (const struct reconcile_host *host = hosts->all; host; host = host->hh.next)
		if (recording_until(host, span) == NUMBER_NULL)
			return host->name;
	return NULL;
}

struct reconcile_clock reconcile_host_clock_at(const struct reconcile_host *host, int64_t at)
{
	struct reconcile_clock nearest = {NUMBER_NULL, NUMBER_NULL, NUMBER_NULL, CLOCK_STATE_NULL};
	size_t after = reconcile_first_from(host->clocks, host->clock_count, sizeof(nearest), at);
	int64_t distance_us = HOUR_US;

	for (size_t i = after ? after - 1 : 0; i <= after && i < host->clock_count; i++) {
		if (llabs(host->clocks[i].at - at) < distance_us) {
			nearest = host->clocks[i];
			distance_us = llabs(nearest.at - at);
		}
	}
	return nearest;
}
