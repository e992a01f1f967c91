#include "store/write/loader.h"

#include <string.h>

#include "base/time.h"
#include "store/database.h"
#include "store/room.h"
#include "store/write/transaction.h"

/* How long a batch is tried again. A lock ends by itself, as after a purge; a full disk won't. */
#define LOCKED_PATIENCE_US MINUTE_US
#define FAILED_PATIENCE_US SECOND_US
#define EXPIRE_ROWS 1000 /* a commit deletes at most this many more rows than it adds */
#define STEP_ROWS 256	 /* the most in one transaction on a full disk */
#define REBUILD_MIN_PAGES 24
#define REBUILD_EVERY_US (10 * SECOND_US)

void loader_count_lost(struct loader *loader, const struct record *record)
{
	if (record->type != RECORD_LOSS)
		loader->lost++;
	else if (record->loss.events > 0)
		loader->unrecorded += record->loss.events;
}

/* Deletes at most `limit` old rows of each type. Returns how many, or -1. */
static int64_t expire(const struct loader *loader, sqlite3 *db, int limit, struct tally *tally)
{
	int64_t before_at = loader->storing.to_at - loader->retain_us;
	int64_t counts[RECORD_TYPE_COUNT] = {0}, rows = 0;

	if (!loader->retain_us || !limit)
		return 0;
	if (!database_delete_before(db, before_at, limit, counts))
		return -1;
	for (int type = 0; type < RECORD_TYPE_COUNT; type++)
		rows += counts[type];
	if (before_at > tally->began_at)
		tally->expired += rows - counts[RECORD_LOSS];
	return rows;
}

static bool begin(struct loader *loader, bool reuse_wal)
{
	bool is_begun = transaction_begin(&loader->output, reuse_wal);

	if (loader->output.has_gap)
		coverage_break(&loader->coverage, time_now_us(CLOCK_REALTIME));
	loader->output.has_gap = false;
	return is_begun;
}

static bool write_ending(struct loader *loader, int64_t unrecorded,
			 struct coverage_progress *coverage)
{
	struct row_writer *rows = &loader->output.rows;
	struct record record;

	record_init(&record, RECORD_LOSS);
	memcpy(record.host, loader->host, sizeof(record.host));
	record.loss = (struct loss){loader->storing.from_at, unrecorded, "database", NUMBER_NULL,
				    NUMBER_NULL};
	return (!unrecorded || row_write(rows, &record)) &&
	       coverage_write(rows->db, loader->host, &loader->storing.claims, coverage);
}

/* Stores the load's next `count` records. Its coverage goes with the last of them. */
static bool commit(struct loader *loader, int64_t count, int expire_rows, bool reuse_wal)
{
	if (!begin(loader, reuse_wal))
		return false;

	struct output *output = &loader->output;
	struct load *load = &loader->storing;
	struct coverage_progress coverage = loader->coverage;
	struct tally tally = output->tally;
	bool is_end = count >= load->count;
	bool good = expire(loader, output->rows.db, expire_rows, &tally) >= 0;
	int64_t unrecorded = is_end ? loader->unrecorded : 0, tallied = 0;
	size_t offset = load->offset;
	struct record record;

	for (int64_t i = 0; good && i < count && batch_next(load->batch, &offset, &record); i++) {
		good = row_write(&output->rows, &record);
		tallied += record.type != RECORD_LOSS && record.type != RECORD_MARK;
	}
	if (!good || (is_end && !write_ending(loader, unrecorded, &coverage)) ||
	    !(is_end && loader->is_last ? tally_remove(output->rows.db, &tally)
					: tally_write(output->rows.db, &tally, tallied)))
		return transaction_fail(output);
	if (!transaction_commit(output, &tally))
		return false;
	loader->coverage = coverage;
	loader->unrecorded -= unrecorded;
	loader->pending = !is_end;
	load->offset = offset;
	load->count -= count;
	return true;
}

/* Deletes old rows in a transaction of their own, of fewer rows if need be. -1 if none fits. */
static int64_t expire_step(struct loader *loader, int *rows)
{
	struct output *output = &loader->output;

	for (; *rows && begin(loader, true); *rows /= 2) {
		struct tally tally = output->tally;
		int64_t deleted = expire(loader, output->rows.db, *rows, &tally);

		if (deleted < 0 ? transaction_fail(output) : transaction_commit(output, &tally))
			return deleted;
		if (!room_may_lack(output->error))
			break;
	}
	return -1;
}

/* False unless it frees enough to be worth the risk of rewriting the file. */
static bool expire_all(sqlite3 *copy, void *loader)
{
	int64_t free_pages;

	return expire(loader, copy, -1, &(struct tally){0}) >= 0 &&
	       sql_integer(copy, "PRAGMA freelist_count", &free_pages) &&
	       free_pages >= REBUILD_MIN_PAGES;
}

static bool rebuild(struct loader *loader)
{
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	if (!room_may_lack(loader->output.error) || now_mono_us < loader->rebuild_mono_us)
		return false;
	loader->rebuild_mono_us = now_mono_us + REBUILD_EVERY_US;
	if (!output_rebuild(&loader->output, expire_all, loader))
		return false;
	loader->output.complain("the disk had no room to delete from %s, so the file was rewritten "
				"without what is older than --retain",
				loader->output.path);
	return true;
}

/* On a full disk the WAL cannot grow, so rows go and come in transactions that fit in it. */
static void commit_in_steps(struct loader *loader)
{
	int expire_rows = STEP_ROWS;
	int64_t count = STEP_ROWS;

	while (loader->pending) {
		int64_t deleted = loader->retain_us ? expire_step(loader, &expire_rows) : 0;

		if (deleted < 0) {
			if (!rebuild(loader))
				return;
			expire_rows = STEP_ROWS;
		}
		if (count > loader->storing.count)
			count = loader->storing.count;
		if (commit(loader, count, 0, true))
			count += count / 4 + 1;
		else if (!room_may_lack(loader->output.error) || (count <= 1 && deleted <= 0))
			return;
		else
			count = (count + 1) / 2;
	}
}

static void drop_load(struct loader *loader)
{
	struct record record;

	while (batch_next(loader->storing.batch, &loader->storing.offset, &record))
		loader_count_lost(loader, &record);
	coverage_break(&loader->coverage, loader->storing.to_at);
	loader->pending = false;
}

static void complain_of_failure(struct loader *loader)
{
	const struct output *output = &loader->output;

	if (loader->failing && !strcmp(loader->told, output->problem))
		return;
	memcpy(loader->told, output->problem, sizeof(loader->told));
	loader->output.complain("%s", output->problem);
	if (!loader->failing)
		loader->output.complain(
			"tracing goes on; records that cannot be stored are counted as lost%s",
			output->error == SQLITE_FULL && loader->retain_us
				? ", and none younger than --retain is deleted for them"
				: "");
	loader->failing = true;
}

void loader_store(struct loader *loader, bool last_chance)
{
	struct output *output = &loader->output;
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC), count = loader->storing.count;

	if (!loader->failing_since_mono_us)
		loader->failing_since_mono_us = now_mono_us;
	if (loader->storing.overflowed && !loader->failing && !loader->warned_of_overflow) {
		loader->output.complain(
			"%s takes records more slowly than they come, so some are "
			"counted as lost; use a faster disk, --callbacks-only or --path",
			loader->output.path);
		loader->warned_of_overflow = true;
	}
	if (!commit(loader, count, EXPIRE_ROWS + (int)count, loader->failing) &&
	    output->may_be_cured)
		commit(loader, count, EXPIRE_ROWS + (int)count, true);
	if (loader->pending && room_may_lack(output->error))
		commit_in_steps(loader);
	loader->lost += output->gone;
	output->gone = 0;
	if (loader->pending) {
		complain_of_failure(loader);
		if (last_chance || now_mono_us - loader->failing_since_mono_us >
					   (output->error == SQLITE_BUSY ? LOCKED_PATIENCE_US
									 : FAILED_PATIENCE_US))
			drop_load(loader);
		return;
	}
	loader->failing_since_mono_us = 0;
	/* On a full disk a small commit may fit where no further record does. */
	if (loader->failing && transaction_has_room(output)) {
		loader->output.complain("writing to %s again", loader->output.path);
		loader->failing = false;
	}
}
