#include "timeline/look/choice.h"

/* Senders choose their paths, so these limits leave room for the oldest whatever they send. */
#define CHANNELS_MAX (OPEN_LISTED_MAX / 2)
#define NEW_MAX (OPEN_LISTED_MAX / 4)
#define SLOTS (4 * CHANNELS_MAX)

struct choice {
	struct glimpse *oldest[SLOTS]; /* of each channel */
	size_t channels, listed;
};

static struct glimpse **slot_of(struct choice *choice, uint32_t channel)
{
	size_t slot = channel % SLOTS;

	while (choice->oldest[slot] && choice->oldest[slot]->channel != channel)
		slot = (slot + 1) % SLOTS;
	return &choice->oldest[slot];
}

static void list(struct choice *choice, struct glimpse *glimpse)
{
	choice->listed += !glimpse->is_listed;
	glimpse->is_listed = true;
}

static void list_channels(struct choice *choice, struct glimpse *glimpses, size_t count,
			  bool are_likely)
{
	for (size_t i = 0; i < count && choice->channels < CHANNELS_MAX; i++) {
		struct glimpse **slot = slot_of(choice, glimpses[i].channel);

		if (*slot || glimpses[i].is_likely != are_likely)
			continue;
		*slot = &glimpses[i];
		choice->channels++;
		list(choice, *slot);
	}
}

void choice_make(struct glimpse *glimpses, size_t count)
{
	struct choice choice = {0};

	list_channels(&choice, glimpses, count, true);
	list_channels(&choice, glimpses, count, false);
	for (size_t i = 0, most = choice.listed + NEW_MAX; i < count && choice.listed < most; i++)
		if (glimpses[i].is_new)
			list(&choice, &glimpses[i]);
	for (size_t i = 0; i < count && choice.listed < OPEN_LISTED_MAX; i++)
		list(&choice, &glimpses[i]);

	for (size_t i = 0; i < count; i++) {
		struct glimpse *oldest = *slot_of(&choice, glimpses[i].channel);

		if (oldest && !glimpses[i].is_listed) {
			oldest->unlisted++;
			oldest->unlisted_overdue += glimpses[i].is_overdue;
		}
	}
}
