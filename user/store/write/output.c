#include "store/write/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"
#include "store/database.h"
#include "store/room.h"

#define BUSY_TIMEOUT_MS 500

enum wal_fate {
	WAL_KEPT,
	WAL_UNLINKED,
	WAL_EMPTIED, /* another program that has it open must not copy it into the file */
};

/* CHANGE_DAMAGED has no entry: that file is set aside. */
static const struct {
	const char *news; /* what follows the path */
	enum wal_fate wal;
	bool may_lose;
} responses[] = {
	[CHANGE_DELETED] = {" was deleted or replaced; opening the path anew", WAL_UNLINKED, true},
	[CHANGE_MOVED] = {" was moved, and keeps its records; opening the path anew", WAL_UNLINKED},
	[CHANGE_EMPTIED] = {" was truncated; beginning it anew", WAL_EMPTIED, true},
	[CHANGE_OVERWRITTEN] = {" was truncated or written over; opening it anew", WAL_EMPTIED,
				true},
	[CHANGE_WAL_GONE] = {"-wal was deleted or moved; making it anew", WAL_EMPTIED},
	[CHANGE_WAL_CUT] = {"-wal was truncated; making it anew", WAL_EMPTIED, true},
	[CHANGE_SHM_GONE] = {"-shm was deleted or moved; making it anew", WAL_KEPT},
	[CHANGE_SHM_CUT] = {"-shm was truncated; making it anew", WAL_KEPT},
};
ARRAY_COVERS(responses, CHANGE_COUNT);

static void close_file(struct output_file **file, bool may_checkpoint)
{
	if (*file)
		loan_close(&(*file)->loan, may_checkpoint);
	free(*file);
	*file = NULL;
}

void output_drop(struct output *output)
{
	close_file(&output->file, false);
}

bool output_note_error(struct output *output, const char *doing)
{
	sqlite3 *db = output->file->loan.db;
	int code = sqlite3_errcode(db) & 0xff, cause = sqlite3_system_errno(db);

	if (code == SQLITE_CANTOPEN && (cause == ENOSPC || cause == EDQUOT))
		code = SQLITE_FULL;
	return OUTPUT_FAIL(output, code, "cannot %s %s: %s; %s", doing, output->path,
			   sqlite3_errmsg(db), database_remedy(code));
}

static void count_gone(struct output *output, int64_t records)
{
	output->gone += records;
	if (records)
		output->complain("%lld of the records that this trace had stored in %s went with "
				 "that, and are counted as lost",
				 (long long)records, output->path);
}

void output_take_tally(struct output *output, const struct tally *stored)
{
	count_gone(output, tally_missing(&output->tally, stored));
	output->has_gap = true;
	if (stored->commits)
		output->tally = *stored;
	else
		tally_begin(&output->tally);
}

static bool set_aside(struct output *output)
{
	output_drop(output);
	output->fault_mono_us = time_now_us(CLOCK_MONOTONIC);

	const char *name = keeper_set_aside(output->keeper);

	if (!name && errno != ENOENT)
		return OUTPUT_FAIL(output, SQLITE_CANTOPEN,
				   "%s is damaged, and cannot be set aside: %s; move it away",
				   output->path, strerror(errno));
	if (name)
		output->complain("%s is damaged, so it was renamed to %s and a new file is begun; "
				 "sqlite3's .recover may save its records",
				 output->path, name);
	output->may_have_lost = true;
	return true;
}

int output_checkpoint(struct output_file *file, int mode)
{
	int frames = -1, copied = -1;

	loan_use(&file->loan);

	int code = sqlite3_wal_checkpoint_v2(file->loan.db, NULL, mode, &frames, &copied);

	lookout_note(&file->lookout, &file->loan);
	if (code != SQLITE_OK && code != SQLITE_BUSY)
		return code;
	if (frames < 0 || frames != copied || file->loan.had_bus_error)
		return SQLITE_BUSY;
	file->unsaved = 0;
	return SQLITE_OK;
}

/* Leaves a moved file whole by itself, and lets it go. */
static void finish_moved(struct output *output, bool is_last_chance)
{
	struct output_file *moved = output->moved;

	if (!moved)
		return;

	int code = lookout_look(&moved->lookout, &moved->loan)
			   ? SQLITE_IOERR
			   : output_checkpoint(moved, SQLITE_CHECKPOINT_TRUNCATE);

	if (code == SQLITE_BUSY && !is_last_chance)
		return;
	if (code) {
		output->complain(
			"the file that was moved from %s could not be completed, and may be "
			"damaged; %s",
			output->path, database_remedy(code));
		count_gone(output, moved->unsaved);
	}
	close_file(&output->moved, false);
}

/* Lets go of the file in the way that suits the change. False if that has to wait. */
static bool respond(struct output *output, enum change change)
{
	struct output_file *file = output->file;

	if (change == CHANGE_DAMAGED)
		return set_aside(output);
	/* A WAL that has lost its name can still be read, for as long as it stays open. */
	if (change == CHANGE_WAL_GONE &&
	    output_checkpoint(file, SQLITE_CHECKPOINT_TRUNCATE) == SQLITE_BUSY)
		return OUTPUT_FAIL(output, SQLITE_BUSY,
				   "%s-wal was deleted, and cannot be made anew yet; %s",
				   output->path, database_remedy(SQLITE_BUSY));
	output->complain("%s%s", output->path, responses[change].news);
	/* Moving a file away, as logrotate does, is no fault. */
	if (change != CHANGE_MOVED)
		output->fault_mono_us = time_now_us(CLOCK_MONOTONIC);
	output->may_have_lost |= responses[change].may_lose;
	output->needs_check = true;
	if (responses[change].wal == WAL_EMPTIED)
		(void)!ftruncate(file->loan.fds[PART_WAL], 0);
	if (responses[change].wal != WAL_KEPT)
		keeper_remove(output->keeper, PART_WAL);
	keeper_remove(output->keeper, PART_SHM);
	if (change == CHANGE_MOVED) {
		finish_moved(output, true);
		file->loan.keeper = NULL;
		sqlite3_busy_timeout(file->loan.db, 0);
		output->moved = file;
		output->file = NULL;
		finish_moved(output, false);
		tally_begin(&output->tally);
		output->has_gap = true;
	}
	output_drop(output);
	return true;
}

bool output_look(struct output *output)
{
	finish_moved(output, false);

	struct output_file *file = output->file;
	enum change change = file ? lookout_look(&file->lookout, &file->loan) : CHANGE_NONE;

	return !change || respond(output, change);
}

/* SQLite would give one file's two connections the same -shm, which no longer has a name. */
static bool is_moved_back(struct output *output)
{
	struct stat moved, taken;

	return output->moved && !fstat(output->moved->loan.fds[PART_MAIN], &moved) &&
	       !keeper_stat(output->keeper, PART_MAIN, &taken) && moved.st_dev == taken.st_dev &&
	       moved.st_ino == taken.st_ino;
}

static bool take_file(struct output *output)
{
	static const int codes[] = {[PLACE_DAMAGED] = SQLITE_CORRUPT,
				    [PLACE_UNSETTLED] = SQLITE_BUSY,
				    [PLACE_FULL] = SQLITE_FULL,
				    [PLACE_READ_ONLY] = SQLITE_READONLY,
				    [PLACE_REFUSED] = SQLITE_PERM};
	enum place_result result = keeper_take(output->keeper, output->may_have_lost);

	output->is_read_only = result == PLACE_READ_ONLY;
	if (result != PLACE_TAKEN)
		return OUTPUT_FAIL(output, codes[result], "%s", keeper_message(output->keeper));
	if (is_moved_back(output))
		return OUTPUT_FAIL(output, SQLITE_BUSY,
				   "%s was moved back, and cannot be opened yet; %s", output->path,
				   database_remedy(SQLITE_BUSY));
	output->file = memory_checked(calloc(1, sizeof(*output->file)));
	return loan_open(&output->file->loan, output->keeper) || output_note_error(output, "open");
}

static int on_commit(void *context, sqlite3 *db, const char *name, int frames)
{
	struct output *output = context;

	(void)db, (void)name;
	output->wal_frames = frames;
	return SQLITE_OK;
}

static bool set_up(struct output *output)
{
	sqlite3 *db = output->file->loan.db;
	struct header header;

	if (!database_judge(db, &header))
		return output_note_error(output, "open");
	if (header.kind != HEADER_OURS && header.kind != HEADER_EMPTY) {
		header_explain(header, output->path, output->problem, sizeof(output->problem));
		output->error = SQLITE_PERM;
		return false;
	}
	if (!sql_run(db, "PRAGMA temp_store = MEMORY") || !database_make_writable(db) ||
	    !sql_run(db, "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -1000") ||
	    !row_writer_open(&output->rows, db) ||
	    !sql_integer(db, "SELECT rootpage FROM sqlite_master WHERE name = 'traces'",
			 &output->file->lookout.busy_page))
		return output_note_error(output, "write");
	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	/* This turns off SQLite's own checkpoints, which would run with no look before them. */
	sqlite3_wal_hook(db, on_commit, output);
	output_checkpoint(output->file, SQLITE_CHECKPOINT_PASSIVE);
	output->checkpoint_mono_us = time_now_us(CLOCK_MONOTONIC);
	return true;
}

static bool connect_once(struct output *output)
{
	if (take_file(output) && set_up(output))
		return true;
	output_drop(output);
	return false;
}

bool output_connect(struct output *output)
{
	if (connect_once(output) ||
	    (sql_is_damage(output->error) && set_aside(output) && connect_once(output)))
		return true;
	/* With no file to compare, whatever the last one held is gone. */
	if (output->may_have_lost && output->error != SQLITE_BUSY && output->tally.commits)
		output_take_tally(output, &(struct tally){0});
	return false;
}

bool output_respond_to_damage(struct output *output)
{
	struct output_file *file = output->file;

	return respond(output, lookout_look(&file->lookout, &file->loan) ?: CHANGE_DAMAGED);
}

bool output_open(struct output *output)
{
	tally_begin(&output->tally);
	output->needs_check = true;

	bool is_open = output_connect(output);

	loan_use(NULL);
	return is_open || output->fault_mono_us || output->error == SQLITE_BUSY ||
	       room_may_lack(output->error);
}

static bool may_rebuild(const struct output *output)
{
	const struct loan *loan = &output->file->loan;
	struct header header;

	sqlite3_busy_timeout(loan->db, BUSY_TIMEOUT_MS);
	/* An I/O error may as well come from a failing disk, on which no file should be rewritten.
	 */
	return (output->error == SQLITE_FULL || room_is_out(loan->fds[PART_MAIN])) &&
	       sql_run(loan->db, "PRAGMA locking_mode = EXCLUSIVE") &&
	       database_judge(loan->db, &header) && header.kind == HEADER_OURS;
}

bool output_rebuild(struct output *output, bool (*change)(sqlite3 *copy, void *context),
		    void *context)
{
	if (!output_look(output))
		return false;
	output_drop(output);

	bool is_done = take_file(output) && may_rebuild(output) &&
		       !room_rebuild(output->file->loan.db, change, context);

	output_drop(output);
	return is_done;
}

void output_close(struct output *output)
{
	struct stat status;
	bool may_checkpoint = output_look(output) && output->file;

	finish_moved(output, true);
	if (may_checkpoint) {
		output_checkpoint(output->file, SQLITE_CHECKPOINT_TRUNCATE);
		room_reserve(output->file->loan.fds[PART_WAL]);
	}
	close_file(&output->file, may_checkpoint);

	/* The last connection has removed the WAL, and the reserve with it. */
	int fd = may_checkpoint && keeper_stat(output->keeper, PART_WAL, &status)
			 ? keeper_open(output->keeper, PART_MAIN, false)
			 : -1;

	if (fd >= 0) {
		room_keep(fd);
		close(fd);
	}
}
