#include "timeline/join/attempts.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/array.h"
#include "timeline/model/limits.h"

#define WAYS 8
#define RECEIPTS_MAX (EVENT_IDS_MAX / 4)

#define KIND_BITS 20
#define PROVIDER_BITS 11
#define ATTEMPT_BITS 17
#define MASK(bits) ((1U << (bits)) - 1)

/* An event's key, cut to fit. Its id chooses the set, so the events of one id lie together. */
struct __attribute__((packed)) count {
	uint32_t check; /* the id's upper half */
	uint64_t kind : KIND_BITS, provider : PROVIDER_BITS, attempts : ATTEMPT_BITS;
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

size_t attempts_weight(bool keeps_receipts)
{
	return keeps_receipts ? sizeof(struct attempts) : offsetof(struct attempts, receipts);
}

static struct event_key key_of(struct count count)
{
	return (struct event_key){count.attempts ? (uint64_t)count.check << 32 | 1 : 0, count.kind,
				  count.provider};
}

static size_t set_of(uint64_t id)
{
	return (id >> 1) % (EVENT_IDS_MAX / WAYS);
}

void attempts_prefetch(const struct attempts *attempts, uint64_t id)
{
	const struct count *set = attempts->counts[set_of(id)];

	__builtin_prefetch(set, 1);
	__builtin_prefetch((const char *)(set + WAYS) - 1, 1);
}

/* An attempt that was refused unread is counted with the event that the others show it to be of. */
uint32_t attempts_count(struct attempts *attempts, struct event_key key)
{
	struct count *set = attempts->counts[set_of(key.id)];
	struct count fresh = {key.id >> 32, key.kind & MASK(KIND_BITS),
			      key.provider & MASK(PROVIDER_BITS), 1};
	struct event_key keys[WAYS + 1];
	struct count others[WAYS] = {0};
	uint32_t number = 1;
	size_t kept = 0;

	for (size_t way = 0; way < WAYS; way++)
		keys[way] = key_of(set[way]);
	keys[WAYS] = key_of(fresh);
	key = ids_complete(keys[WAYS], keys, WAYS);
	for (size_t way = 0; way < WAYS; way++) {
		if (keys[way].id == key.id &&
		    ids_are_one_event(key, ids_complete(keys[way], keys, WAYS + 1)))
			number += set[way].attempts;
		else
			others[kept++] = set[way];
	}
	fresh.kind = key.kind;
	fresh.provider = key.provider;
	fresh.attempts = MIN(number, MASK(ATTEMPT_BITS));
	set[0] = fresh;
	memcpy(set + 1, others, (WAYS - 1) * sizeof(*set));
	return fresh.attempts;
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
