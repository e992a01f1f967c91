/* The last minute's figures for a bounded number of named rows: paths, or an app's peers. */
#pragma once

#include "base/time.h"
#include "record/holdups.h"

#define LEDGER_NAMED_MAX 64
#define LEDGER_ROWS_MAX (LEDGER_NAMED_MAX + 1)
/* The window moves a slot at a time, so it is between 55 and 60 s long. */
#define LEDGER_SLOT_US (5 * SECOND_US)
#define LEDGER_SLOTS 12

struct ledger_sums {
	int64_t count, failed;
	int64_t unread; /* they were only timed, so whether they failed is unknown */
	int64_t behind; /* open behind others that wait for the peer; in no other figure */
	int64_t total_us, max_us;
	int64_t segment_us[SEGMENT_COUNT];
};

/* Both texts may be a sender's, and either may be empty. */
struct ledger_key {
	const char *provider, *name;
	bool is_inferred;
};

struct ledger_row {
	char provider[RECORD_NAME_SIZE], name[HOLDUP_TEXT_SIZE];
	bool is_inferred;
	bool is_rest;	 /* it sums all that found no row of their own */
	int64_t idle_us; /* since anything was added to it */
	struct ledger_sums ended, open;
};

struct ledger_rows {
	struct ledger_row rows[LEDGER_ROWS_MAX];
	size_t count;
};

struct ledger_entry {
	struct ledger_row row;
	int64_t used_mono_us;
	int64_t latest_slot;
	struct ledger_sums slots[LEDGER_SLOTS];
};

/* Starts as all zeroes. */
struct ledger {
	struct ledger_entry entries[LEDGER_NAMED_MAX], rest;
	size_t count;
};

void ledger_add_ended(struct ledger *ledger, struct ledger_key key, const struct ledger_sums *sums,
		      int64_t now_mono_us);

/* What is open counts only in the next ledger_read. */
void ledger_add_open(struct ledger *ledger, struct ledger_key key, const struct ledger_sums *sums,
		     int64_t now_mono_us);

/* In no order. A row stays after its last callback has left the window, until it is needed. */
void ledger_read(struct ledger *ledger, int64_t now_mono_us, struct ledger_rows *out);

/* The length of the window at this moment. */
int64_t ledger_window_us(int64_t now_mono_us);

void ledger_sums_add(struct ledger_sums *sums, const struct ledger_sums *more);
