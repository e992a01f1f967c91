#include "collector/slow.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"
#include "collector/console.h"
#include "record/awaited.h"
#include "record/judge.h"

#define COUNT_EVERY_US (16 * SECOND_US)

struct slow_filter {
	int64_t slow_us;
	struct awaited *kept;
	struct record loss;
	int64_t count_due_mono_us;
};

void slow_announce(int64_t slow_us)
{
	if (slow_us)
		console_warn("showing only the callbacks that fail or take %s or more",
			     TEXT_DURATION(slow_us));
}

static void clear_count(struct slow_filter *filter)
{
	record_init(&filter->loss, RECORD_LOSS);
	strcpy(filter->loss.loss.where, JUDGE_FILTER);
	filter->loss.loss.events = 0;
}

struct slow_filter *slow_filter_new(int64_t slow_us)
{
	struct slow_filter *filter = memory_checked(calloc(1, sizeof(*filter)));

	filter->slow_us = slow_us;
	filter->kept = awaited_new();
	clear_count(filter);
	return filter;
}

void slow_filter_free(struct slow_filter *filter)
{
	if (filter)
		awaited_free(filter->kept);
	free(filter);
}

bool slow_filter_keeps(struct slow_filter *filter, const struct record *record)
{
	struct awaited_callback before;

	if (record->type == RECORD_MARK)
		return awaited_fold(filter->kept, &record->mark, &before);
	if (record->type != RECORD_CALLBACK)
		return true;
	if (judge_is_slow_or_failed(&record->callback, filter->slow_us)) {
		awaited_add(filter->kept, &record->callback, NULL);
		return true;
	}
	if (!filter->loss.loss.events++)
		memcpy(filter->loss.host, record->host, sizeof(record->host));
	time_keep_earlier(&filter->loss.loss.from_at, record->callback.arrived_at);
	return false;
}

bool slow_filter_take_count(struct slow_filter *filter, int64_t now_mono_us, bool is_last,
			    struct record *loss)
{
	if (!filter->loss.loss.events || (!is_last && now_mono_us < filter->count_due_mono_us))
		return false;
	*loss = filter->loss;
	loss->loss.at = time_now_us(CLOCK_REALTIME);
	filter->count_due_mono_us = now_mono_us + COUNT_EVERY_US;
	clear_count(filter);
	return true;
}

void slow_disclaim_coverage(struct record *record)
{
	struct clock_record *clock = &record->clock;
	struct summary *summary = &record->summary;

	if (record->type == RECORD_CLOCK)
		clock->covered_from_at = clock->covered_to_at = clock->started_at;
	else
		summary->covered_from_at = summary->covered_to_at = summary->started_at;
}
