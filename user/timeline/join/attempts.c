#include "timeline/join/attempts.h"

#include <sys/mman.h>

#include "base/array.h"
#include "timeline/model/limits.h"

#define WAYS 8
#define RECEIPTS_MAX (EVENT_IDS_MAX / 4)

struct count {
	uint32_t check; /* the key's upper half; its lower half chose the set */
	uint32_t attempts;
};

/* Each set is in the order of last use, the latest first. */
struct attempts {
	struct count counts[EVENT_IDS_MAX / WAYS][WAYS];
	struct receipt receipts[RECEIPTS_MAX / WAYS][WAYS];
};

/* A fresh mapping takes memory only where it is used. */
struct attempts *attempts_new(void)
{
	void *memory = mmap(NULL, sizeof(struct attempts), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		memory_exhausted();
	return memory;
}

void attempts_free(struct attempts *attempts)
{
	munmap(attempts, sizeof(*attempts));
}

uint32_t attempts_count(struct attempts *attempts, uint64_t key)
{
	struct count *set = attempts->counts[key % ARRAY_SIZE(attempts->counts)];
	struct count count = {key >> 32, 1};
	size_t way = 0;

	while (way < WAYS - 1 && set[way].check != count.check)
		way++;
	if (set[way].check == count.check)
		count.attempts += set[way].attempts;
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = count;
	return count.attempts;
}

struct receipt *attempts_receipt(struct attempts *attempts, uint64_t event_key)
{
	struct receipt *set = attempts->receipts[event_key % ARRAY_SIZE(attempts->receipts)];

	for (size_t way = 0; way < WAYS; way++)
		if (set[way].exists && set[way].event_key == event_key)
			return &set[way];
	return NULL;
}

void attempts_keep_receipt(struct attempts *attempts, const struct receipt *receipt)
{
	struct receipt *set =
		attempts->receipts[receipt->event_key % ARRAY_SIZE(attempts->receipts)];
	struct receipt *old = attempts_receipt(attempts, receipt->event_key);

	if (old && old->serial > receipt->serial)
		return;
	memmove(set + 1, set, (old ? old - set : WAYS - 1) * sizeof(*set));
	set[0] = *receipt;
}
