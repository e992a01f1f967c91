/*
 * Notices what was done to an open database's files behind SQLite's back. SQLite would go on
 * writing to a file that has no name, and would lay its WAL over a file that was copied in.
 * Private to store/write/.
 */
#pragma once

#include <sys/stat.h>

#include "store/write/loan.h"

enum change {
	CHANGE_NONE,
	CHANGE_DELETED, /* or replaced: it has no name any more */
	CHANGE_MOVED,
	CHANGE_EMPTIED,
	CHANGE_OVERWRITTEN,
	CHANGE_DAMAGED,
	CHANGE_WAL_GONE,
	CHANGE_WAL_CUT,
	CHANGE_SHM_GONE,
	CHANGE_SHM_CUT,
	CHANGE_COUNT,
};

/* How far checkpoints have got. While this stays the same, SQLite writes nothing to the file. */
struct lookout_progress {
	uint32_t salts[2], copied_frames, attempted_frames;
};

/* Starts as all zeroes but for `busy_page`. */
struct lookout {
	int64_t busy_page;     /* the number of a table's page that changes with every commit */
	bool is_being_touched; /* another program wrote to the file before the latest look */
	bool is_known, was_touched;
	struct lookout_progress progress;
	struct stat status;
	uint64_t fingerprint;
};

/* Call it before each transaction or checkpoint. A fault is reported again by the next call. */
enum change lookout_look(struct lookout *lookout, const struct loan *loan);

/* Call it after each, so that the next look can tell their effects from another program's. */
void lookout_note(struct lookout *lookout, const struct loan *loan);

/* Call it after allocating room in the file, with a lookout_note just before that. */
void lookout_note_allocation(struct lookout *lookout, const struct loan *loan);

/* True once, after another program has written to the file in a way that may be harmless. */
bool lookout_take_touch(struct lookout *lookout);
