/* The stretches in which event loops lately did not poll, and the requests near each. */
#pragma once

#include "bpf/turn_event.h"
#include "timeline/emit/emitter.h"
#include "timeline/emit/workers.h"

#define BLOCKS_MAX 192
#define SUSPECTS_MAX 4

/* How a request stood to a block. */
enum clue {
	CLUE_READ = 1 << 0,   /* it was read since the loop last slept or was blocked */
	CLUE_OPENER = 1 << 1, /* the block began with a read for it */
	CLUE_CLOSER = 1 << 2, /* the block ended with a write to it */
	CLUE_WAKER = 1 << 3,  /* the loop was awake for it, and for no other request */
	CLUE_CAUSE = 1 << 4,  /* nor for a timer */
};

struct block {
	uint64_t worker, from_mono_ns, to_mono_ns, turn_mono_ns;
	bool is_crowd; /* many short steps, which have no suspects */
	bool had_timer;
	uint64_t open_paths[4]; /* a Bloom filter of the paths of the loop's open requests */
	size_t suspect_count;
	/* One for each path, the likeliest first. A cause has no others beside it. */
	struct suspect {
		uint64_t conn, read_mono_ns, path_hash;
		unsigned clues;
		struct path path;
	} suspects[SUSPECTS_MAX];
};

struct blocks *blocks_new(void);
void blocks_free(struct blocks *blocks);
size_t blocks_weight(const struct blocks *blocks);

void blocks_take(const struct emitter *emitter, const struct turn_event *event);

/* Call it before workers_leave. A request that was near no block speaks for its path. */
void blocks_note_end(const struct emitter *emitter, const struct app_request *app);

/* The block that ended `back` blocks before the latest, or NULL. */
const struct block *blocks_recent(const struct blocks *blocks, size_t back);

/* False only if the loop had no request for this path open. */
bool block_saw_path(const struct block *block, uint64_t path_hash);

static inline uint64_t block_length_ns(const struct block *block)
{
	return block->to_mono_ns - block->from_mono_ns;
}

static inline bool suspect_is(const struct suspect *suspect, const struct app_request *app)
{
	return suspect->conn == app->exchange.conn->id &&
	       suspect->read_mono_ns == app->exchange.request.began.mono_ns;
}
