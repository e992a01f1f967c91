#include "store/write/transaction.h"

#include "base/time.h"
#include "store/database.h"
#include "store/room.h"

#define CHECKPOINT_EVERY_US (10 * SECOND_US)
#define CHECKPOINT_FRAMES 1000
/* Records wait in the queue while a file is read through, so a larger one is not. */
#define CHECK_MAX_BYTES (64 << 20)
/* Another trace's checkpoints also call for checks. They get this part of the time at most. */
#define CHECK_SHARE 100

/* Reads a small file through, since no insert need ever meet the damage that stops its readers. */
static bool is_found_damaged(struct output *output)
{
	struct loan *loan = &output->file->loan;
	struct lookout *lookout = &output->file->lookout;
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC), is_sound;

	/* SQLite trusts its cache for as long as the WAL is unchanged. */
	if (lookout->is_being_touched)
		sqlite3_db_release_memory(loan->db);
	if (!output->needs_check &&
	    (now_mono_us < output->next_check_mono_us || !lookout_take_touch(lookout)))
		return false;
	output->needs_check = false;
	if (lookout->status.st_size > CHECK_MAX_BYTES)
		return false;
	sqlite3_db_release_memory(loan->db);

	bool is_done = sql_integer(loan->db, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)",
				   &is_sound);

	output->next_check_mono_us =
		now_mono_us + (time_now_us(CLOCK_MONOTONIC) - now_mono_us) * CHECK_SHARE;
	return is_done ? !is_sound : sql_is_damage(sqlite3_errcode(loan->db));
}

bool transaction_fail(struct output *output)
{
	output_note_error(output, "write");
	sql_run(output->file->loan.db, "ROLLBACK");
	lookout_note(&output->file->lookout, &output->file->loan);
	/* After any other error the file may be an older release's backup, and need an upgrade. */
	if (sql_is_damage(output->error) || output->file->loan.had_bus_error)
		output_respond_to_damage(output);
	else if (output->error != SQLITE_BUSY && !room_may_lack(output->error) &&
		 output_look(output))
		output_drop(output);
	output->may_be_cured = !output->file;
	return false;
}

static bool lock_and_read_tally(struct output *output, bool reuse_wal, struct tally *stored)
{
	if (!output->file && !output_connect(output))
		return false;
	loan_use(&output->file->loan);
	if (is_found_damaged(output) &&
	    !(output_respond_to_damage(output) && output_connect(output)))
		return false;

	struct loan *loan = &output->file->loan;
	int64_t now_mono_us = time_now_us(CLOCK_MONOTONIC);

	/* This also keeps the main file nearly whole, for those who copy it. */
	if (reuse_wal || output->wal_frames >= CHECKPOINT_FRAMES ||
	    now_mono_us - output->checkpoint_mono_us > CHECKPOINT_EVERY_US) {
		output_checkpoint(output->file, SQLITE_CHECKPOINT_PASSIVE);
		output->checkpoint_mono_us = now_mono_us;
	}
	room_reserve(loan->fds[PART_WAL]);
	loan->hole_bytes = room_hole_bytes(loan->db, loan->fds[PART_MAIN]);
	return (sql_run(loan->db, "BEGIN IMMEDIATE") &&
		tally_read(loan->db, &output->tally, stored)) ||
	       transaction_fail(output);
}

bool transaction_begin(struct output *output, bool reuse_wal)
{
	struct tally stored;

	output->may_be_cured = false;
	if (!output_look(output))
		return false;

	bool was_open = output->file;

	if (!lock_and_read_tally(output, reuse_wal, &stored))
		return false;
	if (stored.commits != output->tally.commits && was_open && !output->may_have_lost) {
		output->complain("%s was put back to an earlier state, as by .restore; opening it "
				 "anew",
				 output->path);
		output->fault_mono_us = time_now_us(CLOCK_MONOTONIC);
		output_take_tally(output, &stored);
		/* If a copy was laid over the file, its old WAL must not be read again. */
		sql_run(output->rows.db, "ROLLBACK");
		output_checkpoint(output->file, SQLITE_CHECKPOINT_TRUNCATE);
		output_drop(output);
		if (!lock_and_read_tally(output, reuse_wal, &stored))
			return false;
	}
	if (stored.commits != output->tally.commits)
		output_take_tally(output, &stored);
	output->may_have_lost = false;
	return true;
}

bool transaction_commit(struct output *output, const struct tally *tally)
{
	struct output_file *file = output->file;

	lookout_note(&file->lookout, &file->loan);

	bool has_room = room_allocate(file->loan.db, file->loan.fds[PART_MAIN]);

	lookout_note_allocation(&file->lookout, &file->loan);
	if (!has_room) {
		sql_run(file->loan.db, "ROLLBACK");
		lookout_note(&file->lookout, &file->loan);
		return OUTPUT_FAIL(output, SQLITE_FULL, "cannot write %s: %s; %s", output->path,
				   sqlite3_errstr(SQLITE_FULL), database_remedy(SQLITE_FULL));
	}
	if (!sql_run(file->loan.db, "COMMIT"))
		return transaction_fail(output);
	lookout_note(&file->lookout, &file->loan);
	file->unsaved += tally->records - output->tally.records;
	output->tally = *tally;
	return true;
}

bool transaction_has_room(struct output *output)
{
	return room_is_ample(output->file->loan.db, output->file->loan.fds[PART_MAIN]);
}
