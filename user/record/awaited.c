#include "record/awaited.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

#define WAYS 4
#define SETS (AWAITED_MAX / WAYS)
#define NO_DELAY INT32_MIN

/* Both members are 0 in a free slot. */
struct slot {
	uint32_t key;
	uint32_t serial : 31, is_callback : 1;
};

/* An awaited_callback. No request is open for long enough to need more than 32 bits of delay. */
struct packed {
	int64_t arrived_at, received_at, handled_at;
	int32_t edge_delay_us, reply_delay_us;
	void *context;
};

struct awaited {
	/* Apart from the callbacks, so that a search reads 32 bytes in a row. */
	struct slot slots[AWAITED_MAX];
	struct packed callbacks[AWAITED_MAX];
	uint32_t serial;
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
	return &awaited->slots[(key >> 32) % SETS * WAYS];
}

static struct slot *find_slot(struct awaited *awaited, const char *callback_id)
{
	uint64_t key = key_of(callback_id);
	struct slot *set = set_of(awaited, key);

	for (struct slot *slot = set; slot < set + WAYS; slot++)
		if (slot->key == (uint32_t)key)
			return slot;
	return NULL;
}

static int32_t pack_time(int64_t at, int64_t arrived_at)
{
	int32_t delay_us;

	if (at == NUMBER_NULL || arrived_at == NUMBER_NULL ||
	    __builtin_sub_overflow(at, arrived_at, &delay_us))
		return NO_DELAY;
	return delay_us;
}

static int64_t unpack_time(int32_t delay_us, int64_t arrived_at)
{
	return delay_us == NO_DELAY ? NUMBER_NULL : arrived_at + delay_us;
}

/* Serials wrap. Another request counts as older than any callback. */
static uint32_t age_of(const struct awaited *awaited, const struct slot *slot)
{
	uint32_t age = (awaited->serial - slot->serial) & INT32_MAX;

	return !slot->key ? UINT32_MAX : slot->is_callback ? age : age | 1U << 31;
}

void awaited_add(struct awaited *awaited, const struct callback *callback, void *context)
{
	uint64_t key = key_of(callback->id);
	struct slot *set = set_of(awaited, key), *oldest = set;
	bool is_callback = callback->is_callback != TRUTH_FALSE;

	for (struct slot *slot = set + 1; slot < set + WAYS; slot++)
		if (age_of(awaited, slot) > age_of(awaited, oldest))
			oldest = slot;
	if (oldest->is_callback && !is_callback)
		return;
	*oldest = (struct slot){(uint32_t)key, ++awaited->serial & INT32_MAX, is_callback};
	awaited->callbacks[oldest - awaited->slots] = (struct packed){
		.arrived_at = callback->arrived_at,
		.edge_delay_us = pack_time(callback->edge_at, callback->arrived_at),
		.received_at = callback->received_at,
		.reply_delay_us = pack_time(callback->replied_at, callback->arrived_at),
		.handled_at = callback->handled_at,
		.context = context,
	};
}

bool awaited_fold(struct awaited *awaited, const struct mark *mark, struct awaited_callback *before)
{
	const struct slot *slot = find_slot(awaited, mark->callback_id);

	if (!slot)
		return false;

	struct packed *callback = &awaited->callbacks[slot - awaited->slots];

	*before = (struct awaited_callback){
		.arrived_at = callback->arrived_at,
		.edge_at = unpack_time(callback->edge_delay_us, callback->arrived_at),
		.received_at = callback->received_at,
		.replied_at = unpack_time(callback->reply_delay_us, callback->arrived_at),
		.handled_at = callback->handled_at,
		.context = callback->context,
	};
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
