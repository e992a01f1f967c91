#include "view/terminal/news.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "view/terminal/open.h"

/* A callback that was listed at 2 s is listed again at 10 s, 50 s and 250 s. */
#define REMINDER_FACTOR 5
#define CHANGES_MAX 3
#define CROWD_GAP_MIN_US (5 * SECOND_US)
#define CROWD_GAP_MAX_US MINUTE_US
/* Repeats, and what may be long polls, leave this many lines for callbacks that have had none. */
#define RESERVE 2

/* The verb is left out, since it alternates while a handler makes call after call. */
static uint64_t hash_state(const struct open_callback *open)
{
	struct open_wait wait;

	open_find_wait(open, &wait);
	return XXH3_64bits_withSeed(wait.name, strlen(wait.name), 2 * open->stage + !*wait.caveat);
}

static bool take_line(struct news *news, int64_t now_mono_us, int reserve)
{
	int64_t until_mono_us = MAX(news->spent_until_mono_us, now_mono_us) + NEWS_PERIOD_US;

	if (until_mono_us > now_mono_us + (NEWS_BURST - reserve) * NEWS_PERIOD_US)
		return false;
	news->spent_until_mono_us = until_mono_us;
	return true;
}

static struct news_item recall(const struct news *news, const struct callback *callback)
{
	uint64_t key = XXH3_64bits(callback->id, strlen(callback->id));

	for (size_t i = 0; i < news->item_count; i++)
		if (news->items[i].key == key)
			return news->items[i];
	return (struct news_item){.key = key};
}

static void tell_one(struct news *news, struct news_item *item, const struct open_callback *open,
		     int64_t at, int64_t now_mono_us)
{
	int64_t age_us = open->record.callback.total_us;
	uint64_t state = hash_state(open);
	bool is_again = item->remind_at_age_us;
	/* A change counts once two looks in a row have shown it. */
	bool has_changed =
		state != item->said && state == item->seen && item->changes < CHANGES_MAX;

	item->seen = state;
	if (item->is_summed || (!has_changed && age_us < item->remind_at_age_us))
		return;
	if (!take_line(news, now_mono_us, is_again || !open->is_likely ? RESERVE : 0)) {
		item->is_summed = true;
		return;
	}
	live_say_open(&news->live, at, open, is_again);
	item->said = state;
	item->changes += has_changed;
	if (age_us >= item->remind_at_age_us)
		item->remind_at_age_us = (age_us - age_us % SECOND_US) * REMINDER_FACTOR;
}

/* The gap doubles for as long as the crowd lasts, or keeps coming back. */
static void tell_crowd(struct news *news, const struct open_callbacks *open, int64_t now_mono_us)
{
	if (now_mono_us < news->crowd_due_mono_us)
		return;
	if (now_mono_us > news->crowd_due_mono_us + news->crowd_gap_us)
		news->crowd_gap_us = 0;
	news->crowd_gap_us = MIN(2 * news->crowd_gap_us ?: CROWD_GAP_MIN_US, CROWD_GAP_MAX_US);
	news->crowd_due_mono_us = now_mono_us + news->crowd_gap_us;
	live_say_crowd(&news->live, open);
}

void news_tell_open(struct news *news, const struct open_callbacks *open, int64_t now_mono_us)
{
	struct news_item items[OPEN_LISTED_MAX];
	size_t count = 0;
	bool is_crowd = false;

	for (const struct open_callback *each = open->list; each < open->list + open->listed;
	     each++) {
		if (each->record.callback.total_us < MAX(news->slow_us, OPEN_OVERDUE_US))
			continue;
		items[count] = recall(news, &each->record.callback);
		tell_one(news, &items[count], each, open->at, now_mono_us);
		is_crowd |= items[count++].is_summed;
	}
	memcpy(news->items, items, count * sizeof(*items));
	news->item_count = count;
	if (is_crowd)
		tell_crowd(news, open, now_mono_us);
}

/* A quiet port goes to and fro between healthy and no_traffic, which is news only after a fault. */
void news_tell_verdict(struct news *news, int64_t at, const struct running_verdict *running)
{
	enum cause cause = running->verdict->findings[0].cause;
	bool is_fault = cause != CAUSE_HEALTHY && cause != CAUSE_NO_TRAFFIC;

	if (!is_fault && !news->has_told_fault)
		return;
	live_say_verdict(&news->live, at, running);
	/* Silence after a fault is no recovery, so a healthy verdict is still to be told. */
	news->has_told_fault = cause != CAUSE_HEALTHY;
}
