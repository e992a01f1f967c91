/* Opens hooklag's SQLite files, and only those. Private to store/. */
#pragma once

#include <sqlite3.h>

#include "base/complaint.h"
#include "store/reader.h"

#define DATABASE_MAGIC "SQLite format 3"

enum database_use {
	DATABASE_READ,
	DATABASE_CHANGE, /* brings an older schema up to date */
	DATABASE_CREATE, /* the same, and makes the file if need be */
};

/* NULL after a complaint. A file that is refused is left as it was. */
sqlite3 *database_open(const char *path, enum database_use use, complaint *complain);

/* Finalizes the statements that are left. Takes NULL. */
void database_close(sqlite3 *db);

/* The last error with its remedy. `doing` is "read", "write" and so on. Returns false. */
bool database_complain(sqlite3 *db, const char *doing, const char *path, complaint *complain);

/* Formats as sqlite3_mprintf does, so %Q quotes a text. The first returns NULL on failure. */
sqlite3_stmt *database_prepare(sqlite3 *db, const char *format, ...);
bool database_run(sqlite3 *db, const char *format, ...);

/* Sets `value` from the first column of the first row; NUMBER_NULL if there is none. */
bool database_integer(sqlite3 *db, const char *sql, int64_t *value);

/* Runs a statement that returns no rows, and resets it. */
bool database_finish(sqlite3_stmt *statement);

/*
 * Deletes records older than `before_at`, at most `limit` (-1 for all) of each type, and cuts
 * coverage to match. Adds the rows deleted to `counts`, by type.
 */
bool database_delete_before(sqlite3 *db, int64_t before_at, int limit,
			    int64_t counts[RECORD_TYPE_COUNT]);
