#include "diagnose/carried.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

/* A callback speaks for its channel until this many more would usually have come. */
#define USUAL_GAPS 10
#define LIFE_MIN_US (30 * SECOND_US)
#define LIFE_MAX_US (15 * MINUTE_US)

void carried_clear(struct carried *carried)
{
	for (size_t i = 0; i < CHANNELS_MAX; i++)
		for (size_t k = 0; k < CARRIED_MAX; k++)
			free(carried->channels[i].records[k]);
	*carried = (struct carried){0};
}

void carried_take(struct carried *carried, const struct intake *trace, const struct record *record,
		  int64_t elapsed_us, int64_t now_mono_us)
{
	const struct intake_links *links = &trace->links;
	struct carried_channel *channel = &carried->channels[links->place.channel];
	bool is_alike = channel->count && channel->has_symptom == links->has_symptom &&
			now_mono_us < channel->until_mono_us;
	size_t room = links->has_symptom ? CARRIED_MAX : 1;

	/* Records are large, and on a busy channel one is as good as the next. */
	if (is_alike && channel->count == room && now_mono_us == channel->taken_mono_us)
		return;

	struct record *spare = channel->records[CARRIED_MAX - 1];
	const struct host *host = trace->fleet.hosts[links->place.host];
	int64_t gap_us =
		MAX(elapsed_us, MINUTE_US) / host->tallies[links->place.channel]->all.count;

	for (size_t i = CARRIED_MAX - 1; i; i--)
		channel->records[i] = channel->records[i - 1];
	channel->records[0] = spare ?: memory_checked(malloc(sizeof(*spare)));
	*channel->records[0] = *record;
	/* The trace may know of an earlier attempt that the record does not count. */
	if (events_was_retry(trace->events))
		channel->records[0]->callback.attempt = MAX(record->callback.attempt, 2);
	channel->count = is_alike ? MIN(channel->count + 1, room) : 1;
	channel->has_symptom = links->has_symptom;
	channel->taken_mono_us = now_mono_us;
	channel->until_mono_us =
		now_mono_us + MIN(MAX(USUAL_GAPS * gap_us, LIFE_MIN_US), LIFE_MAX_US);
}

int64_t carried_add_to(const struct carried *carried, struct intake *follower, int64_t at,
		       int64_t now_mono_us)
{
	for (size_t i = 0; i < CHANNELS_MAX; i++) {
		const struct carried_channel *channel = &carried->channels[i];

		for (size_t k = channel->count; now_mono_us < channel->until_mono_us && k--;) {
			intake_add_apart(follower, channel->records[k]);
			if (channel->records[k]->callback.arrived_at > 0)
				at = MIN(at, channel->records[k]->callback.arrived_at);
		}
	}
	return at;
}
