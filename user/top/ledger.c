#include "top/ledger.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void ledger_sums_add(struct ledger_sums *sums, const struct ledger_sums *more)
{
	sums->count += more->count;
	sums->failed += more->failed;
	sums->unread += more->unread;
	sums->behind += more->behind;
	sums->total_us += more->total_us;
	sums->max_us = MAX(sums->max_us, more->max_us);
	for (int i = 0; i < SEGMENT_COUNT; i++)
		sums->segment_us[i] += more->segment_us[i];
}

int64_t ledger_window_us(int64_t now_mono_us)
{
	return (LEDGER_SLOTS - 1) * LEDGER_SLOT_US + now_mono_us % LEDGER_SLOT_US;
}

/* Empties the slots that have left the window. */
static void advance(struct ledger_entry *entry, int64_t now_mono_us)
{
	int64_t slot = now_mono_us / LEDGER_SLOT_US;

	for (int64_t i = MAX(entry->latest_slot, slot - LEDGER_SLOTS) + 1; i <= slot; i++)
		entry->slots[i % LEDGER_SLOTS] = (struct ledger_sums){0};
	entry->latest_slot = slot;
}

/*
 * A row gives way once it has been idle for the whole window. A row with no provider also gives way
 * to one that has, so that a scanner's paths cannot keep a provider's out.
 */
static struct ledger_entry *find_spare(struct ledger *ledger, struct ledger_key key,
				       int64_t now_mono_us)
{
	int64_t window_from_mono_us = now_mono_us - ledger_window_us(now_mono_us);
	struct ledger_entry *spare = NULL;

	if (ledger->count < LEDGER_NAMED_MAX)
		return &ledger->entries[ledger->count++];
	for (struct ledger_entry *each = ledger->entries; each < ledger->entries + ledger->count;
	     each++)
		if ((each->used_mono_us < window_from_mono_us ||
		     (*key.provider && !*each->row.provider)) &&
		    (!spare || each->used_mono_us < spare->used_mono_us))
			spare = each;
	return spare;
}

static void fold_into_rest(struct ledger *ledger, struct ledger_entry *entry, int64_t now_mono_us)
{
	advance(entry, now_mono_us);
	advance(&ledger->rest, now_mono_us);
	for (int i = 0; i < LEDGER_SLOTS; i++)
		ledger_sums_add(&ledger->rest.slots[i], &entry->slots[i]);
	ledger_sums_add(&ledger->rest.row.open, &entry->row.open);
}

static struct ledger_entry *find(struct ledger *ledger, struct ledger_key key, int64_t now_mono_us)
{
	for (struct ledger_entry *each = ledger->entries; each < ledger->entries + ledger->count;
	     each++)
		if (!strcmp(each->row.name, key.name) &&
		    !strcmp(each->row.provider, key.provider) &&
		    each->row.is_inferred == key.is_inferred)
			return each;

	struct ledger_entry *entry = find_spare(ledger, key, now_mono_us);

	if (!entry)
		return &ledger->rest;
	fold_into_rest(ledger, entry, now_mono_us);
	*entry = (struct ledger_entry){.row.is_inferred = key.is_inferred};
	snprintf(entry->row.provider, sizeof(entry->row.provider), "%s", key.provider);
	snprintf(entry->row.name, sizeof(entry->row.name), "%s", key.name);
	return entry;
}

void ledger_add_ended(struct ledger *ledger, struct ledger_key key, const struct ledger_sums *sums,
		      int64_t now_mono_us)
{
	struct ledger_entry *entry = find(ledger, key, now_mono_us);

	advance(entry, now_mono_us);
	ledger_sums_add(&entry->slots[entry->latest_slot % LEDGER_SLOTS], sums);
	entry->used_mono_us = now_mono_us;
}

void ledger_add_open(struct ledger *ledger, struct ledger_key key, const struct ledger_sums *sums,
		     int64_t now_mono_us)
{
	struct ledger_entry *entry = find(ledger, key, now_mono_us);

	ledger_sums_add(&entry->row.open, sums);
	entry->used_mono_us = now_mono_us;
}

static void read_entry(struct ledger_entry *entry, int64_t now_mono_us, struct ledger_row *row)
{
	advance(entry, now_mono_us);
	*row = entry->row;
	row->idle_us = now_mono_us - entry->used_mono_us;
	for (int i = 0; i < LEDGER_SLOTS; i++)
		ledger_sums_add(&row->ended, &entry->slots[i]);
	entry->row.open = (struct ledger_sums){0};
}

void ledger_read(struct ledger *ledger, int64_t now_mono_us, struct ledger_rows *out)
{
	struct ledger_row *rest = &out->rows[ledger->count];

	for (size_t i = 0; i < ledger->count; i++)
		read_entry(&ledger->entries[i], now_mono_us, &out->rows[i]);
	read_entry(&ledger->rest, now_mono_us, rest);
	rest->is_rest = true;
	out->count = ledger->count + (rest->ended.count || rest->open.count);
}
