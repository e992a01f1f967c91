/* Reads a database's callbacks in the order written, from a place that can be saved. */
#pragma once

#include "base/complaint.h"
#include "record/record.h"

/*
 * All zeroes is the start. The numbers are never reused, so --retain and purge cannot make a
 * cursor skip or repeat a row. A cursor of another database starts this one from its beginning.
 */
struct store_cursor {
	int64_t database; /* random, fixed when the database is made */
	int64_t callback, mark;
};

/*
 * `marks` is 0 for a callback that is passed for the first time. For one that has changed since, it
 * has a bit (1 << MARK_HANDLED) for each stamp that is new.
 */
typedef void store_change_sink(void *context, const struct record *record, unsigned marks);

struct store_follower;

/* NULL after a complaint, as for JSON Lines, whose records have no lasting numbers. */
struct store_follower *store_follow_open(const char *path, complaint *complain);
void store_follow_close(struct store_follower *follower);

/*
 * Passes up to `limit` callbacks and moves the cursor past them: first those before the cursor
 * that a mark has since changed, then new ones. Returns how many, 0 when there is nothing new, or
 * -1 after a complaint. It holds no lock between calls. To resend a batch, keep the old cursor.
 */
int store_follow(struct store_follower *follower, struct store_cursor *cursor, int limit,
		 store_change_sink *sink, void *context);
