#include "store/scratch.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/complaint.h"
#include "base/memory.h"
#include "record/json.h"
#include "store/sql.h"

struct scratch {
	sqlite3 *db;
	sqlite3_stmt *add_mark, *find_marks, *claim;
	complaint *complain;
	int64_t mark_count;
	bool failed;
};

static void fail(struct scratch *scratch)
{
	if (!scratch->failed)
		scratch->complain("cannot use a temporary file: %s; free some space, or set TMPDIR",
				  sqlite3_errmsg(scratch->db));
	scratch->failed = true;
}

struct scratch *scratch_open(complaint *complain)
{
	struct scratch *scratch = memory_checked(calloc(1, sizeof(*scratch)));

	scratch->complain = complain;
	/* With no name, SQLite makes an unlinked file, and only once its cache is full. */
	sqlite3_open_v2("", &scratch->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	sqlite3 *db = scratch->db;

	if (sql_run(db, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; BEGIN;"
			"CREATE TABLE marks (id, host, seq, name, at, handled_by, entry,"
			" PRIMARY KEY (id, host, seq)) WITHOUT ROWID;"
			"CREATE TABLE claims (hash INTEGER PRIMARY KEY, file)")) {
		scratch->add_mark = sql_prepare(db, "INSERT INTO marks VALUES (?,?,?,?,?,?,?)");
		scratch->find_marks =
			sql_prepare(db, "SELECT name, at, handled_by, entry FROM marks"
					" WHERE id = ? AND host = ? ORDER BY seq");
		scratch->claim =
			sql_prepare(db, "INSERT INTO claims VALUES (?1, ?2)"
					" ON CONFLICT DO UPDATE SET file = file WHERE file = ?2");
	}
	if (!scratch->add_mark || !scratch->find_marks || !scratch->claim)
		fail(scratch);
	return scratch;
}

void scratch_close(struct scratch *scratch)
{
	sql_close(scratch->db);
	free(scratch);
}

bool scratch_failed(const struct scratch *scratch)
{
	return scratch->failed;
}

sqlite3 *scratch_database(struct scratch *scratch)
{
	return scratch->db;
}

bool scratch_check(struct scratch *scratch, bool succeeded)
{
	if (!succeeded)
		fail(scratch);
	return !scratch->failed;
}

void scratch_add_mark(struct scratch *scratch, const struct record *mark)
{
	const int64_t numbers[] = {scratch->mark_count++, mark->mark.name, mark->mark.at,
				   mark->mark.by, mark->mark.entry};

	sqlite3_bind_text(scratch->add_mark, 1, mark->mark.callback_id, -1, SQLITE_STATIC);
	sqlite3_bind_text(scratch->add_mark, 2, mark->host, -1, SQLITE_STATIC);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sqlite3_bind_int64(scratch->add_mark, (int)i + 3, numbers[i]);
	if (!sql_finish(scratch->add_mark))
		fail(scratch);
}

bool scratch_has_marks(const struct scratch *scratch)
{
	return scratch->mark_count;
}

void scratch_fold_marks(struct scratch *scratch, struct record *callback)
{
	sqlite3_stmt *find = scratch->find_marks;

	sqlite3_bind_text(find, 1, callback->callback.id, -1, SQLITE_STATIC);
	sqlite3_bind_text(find, 2, callback->host, -1, SQLITE_STATIC);
	while (sqlite3_step(find) == SQLITE_ROW)
		record_fold_mark(&callback->callback,
				 &(struct mark){.name = sqlite3_column_int(find, 0),
						.at = sqlite3_column_int64(find, 1),
						.by = sqlite3_column_int(find, 2),
						.entry = sqlite3_column_int(find, 3)});
	if (sqlite3_reset(find) != SQLITE_OK)
		fail(scratch);
}

static uint64_t identify(const struct record *record)
{
	char line[RECORD_JSON_MAX];

	if (record->type != RECORD_CALLBACK)
		return XXH3_64bits(line, record_to_json(record, line));

	/* Only these identify a callback: its stamps depend on which marks a file has. */
	const struct callback *callback = &record->callback;
	uint64_t seed =
		XXH3_64bits_withSeed(record->host, strlen(record->host), callback->arrived_at);

	return XXH3_64bits_withSeed(callback->id, strlen(callback->id), seed);
}

bool scratch_claim(struct scratch *scratch, const struct record *record, size_t file)
{
	sqlite3_bind_int64(scratch->claim, 1, (int64_t)identify(record));
	sqlite3_bind_int64(scratch->claim, 2, (int64_t)file);
	if (!sql_finish(scratch->claim))
		fail(scratch);
	return sqlite3_changes(scratch->db);
}
