/* Opens hooklag's SQLite files, and only those. Private to store/. */
#pragma once

#include "base/complaint.h"
#include "record/record.h"
#include "store/sql.h"

#define DATABASE_MAGIC "SQLite format 3"

enum database_use {
	DATABASE_READ,	 /* query it after upgrade_begin_reading */
	DATABASE_CHANGE, /* upgrades an older file */
	DATABASE_CREATE, /* the same, and makes the file if need be */
};

/* Close it with sql_close. NULL after a complaint; a file that is refused is left as it was. */
sqlite3 *database_open(const char *path, enum database_use use, complaint *complain);

/* Reports SQLite's last error with a remedy. `doing` is a verb: "read". Returns false. */
bool database_complain(sqlite3 *db, const char *doing, const char *path, complaint *complain);

/*
 * Deletes records older than `before_at`, at most `limit` (-1 for all) of each type, and cuts
 * coverage to match. Adds the rows deleted to `counts`, by type.
 */
bool database_delete_before(sqlite3 *db, int64_t before_at, int limit,
			    int64_t counts[RECORD_TYPE_COUNT]);
