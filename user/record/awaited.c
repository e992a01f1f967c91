#include "record/awaited.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

#define WAYS 4
#define SETS (AWAITED_MAX / WAYS)

/* Both members are 0 in a free slot. */
struct slot {
	uint64_t key, serial;
};

struct awaited {
	/* Apart from the callbacks, so that a search reads 64 bytes in a row. */
	struct slot slots[AWAITED_MAX];
	struct awaited_callback callbacks[AWAITED_MAX];
	uint64_t serial;
};

struct awaited *awaited_new(void)
{
	return memory_checked(calloc(1, sizeof(struct awaited)));
}

void awaited_free(struct awaited *awaited)
{
	free(awaited);
}

static uint64_t key_of(const char *callback_id)
{
	return XXH3_64bits(callback_id, strlen(callback_id)) | 1;
}

static struct slot *set_of(struct awaited *awaited, uint64_t key)
{
	return &awaited->slots[(key >> 1) % SETS * WAYS];
}

static struct slot *find_slot(struct awaited *awaited, const char *callback_id)
{
	uint64_t key = key_of(callback_id);
	struct slot *set = set_of(awaited, key);

	for (struct slot *slot = set; slot < set + WAYS; slot++)
		if (slot->key == key)
			return slot;
	return NULL;
}

void awaited_add(struct awaited *awaited, const struct callback *callback, void *context)
{
	uint64_t key = key_of(callback->id);
	struct slot *set = set_of(awaited, key), *oldest = set;

	for (struct slot *slot = set + 1; slot < set + WAYS; slot++)
		if (slot->serial < oldest->serial)
			oldest = slot;
	*oldest = (struct slot){key, ++awaited->serial};
	awaited->callbacks[oldest - awaited->slots] = (struct awaited_callback){
		.arrived_at = callback->arrived_at,
		.edge_at = callback->edge_at,
		.received_at = callback->received_at,
		.replied_at = callback->replied_at,
		.handled_at = callback->handled_at,
		.context = context,
	};
}

bool awaited_fold(struct awaited *awaited, const struct mark *mark, struct awaited_callback *before)
{
	const struct slot *slot = find_slot(awaited, mark->callback_id);

	if (!slot)
		return false;

	struct awaited_callback *callback = &awaited->callbacks[slot - awaited->slots];

	*before = *callback;
	if (mark->name == MARK_RECEIVED && callback->received_at == NUMBER_NULL)
		callback->received_at = mark->at;
	else if (mark->name == MARK_HANDLED)
		callback->handled_at = mark->at;
	return true;
}

void awaited_forget(struct awaited *awaited, const char *callback_id)
{
	struct slot *slot = find_slot(awaited, callback_id);

	if (slot)
		*slot = (struct slot){0};
}
