#include "store/database.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/complaint.h"
#include "base/timestamp.h"
#include "store/schema.h"

#define BUSY_TIMEOUT_MS 5000

/* The start of every SQLite file. Numbers are big-endian. */
struct header {
	char magic[16];
	char other[44];
	uint32_t user_version, vacuum_mode, application_id;
};

static const char *remedy(int code)
{
	switch (code & 0xff) {
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return "end the transaction that another program holds on it";
	case SQLITE_FULL:
		return "free some space, or keep less with --retain or purge";
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return "copy it again with its -wal file, or try sqlite3's .recover";
	case SQLITE_READONLY:
	case SQLITE_CANTOPEN:
		return "check the permissions of the file, its -wal and -shm, and its directory";
	case SQLITE_ERROR:
		return "its tables are not as hooklag made them";
	default:
		return "check the disk and its free space";
	}
}

bool database_complain(sqlite3 *db, const char *doing, const char *path, complaint *complain)
{
	complain("cannot %s %s: %s; %s", doing, path, sqlite3_errmsg(db),
		 remedy(sqlite3_errcode(db)));
	return false;
}

sqlite3_stmt *database_prepare(sqlite3 *db, const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	va_list arguments;

	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);
	va_end(arguments);
	if (sql)
		sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
	sqlite3_free(sql);
	return statement;
}

bool database_run(sqlite3 *db, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *sql = sqlite3_vmprintf(format, arguments);
	va_end(arguments);

	bool done = sql && sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;

	sqlite3_free(sql);
	return done;
}

bool database_integer(sqlite3 *db, const char *sql, int64_t *value)
{
	sqlite3_stmt *statement = database_prepare(db, "%s", sql);

	*value = NUMBER_NULL;
	if (!statement)
		return false;
	if (sqlite3_step(statement) == SQLITE_ROW &&
	    sqlite3_column_type(statement, 0) != SQLITE_NULL)
		*value = sqlite3_column_int64(statement, 0);
	return sqlite3_finalize(statement) == SQLITE_OK;
}

bool database_finish(sqlite3_stmt *statement)
{
	sqlite3_step(statement);
	return sqlite3_reset(statement) == SQLITE_OK;
}

static bool is_known(const char *path, int64_t application_id, int64_t version, complaint *complain)
{
	if (application_id != SCHEMA_APPLICATION_ID)
		complain("%s is not a hooklag database, and was left as it is; name another file",
			 path);
	else if (version > SCHEMA_VERSION)
		complain("%s is from a newer hooklag (schema %lld, and this one knows %d), and was "
			 "left as it is; upgrade hooklag",
			 path, (long long)version, SCHEMA_VERSION);
	return application_id == SCHEMA_APPLICATION_ID && version <= SCHEMA_VERSION;
}

/* SQLite itself would replay a stranger's journal, or put files beside it, just by looking. */
static bool check_file(const char *path, enum database_use use, complaint *complain)
{
	static const int flags[] = {[DATABASE_READ] = O_RDONLY,
				    [DATABASE_CHANGE] = O_RDWR,
				    [DATABASE_CREATE] = O_RDWR | O_CREAT};
	int fd = open(path, flags[use] | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
	struct header header = {0};
	struct stat status;
	bool good;

	if (fd < 0) {
		complain("cannot open %s: %s; %s", path, strerror(errno),
			 errno == EACCES ? "run as its owner, or with sudo" : "check the path");
		return false;
	}

	bool regular = !fstat(fd, &status) && S_ISREG(status.st_mode);

	if (regular && use == DATABASE_CREATE && !status.st_size) {
		good = !fchmod(fd, 0600);
		if (!good)
			complain("cannot make %s private: %s; name a new file", path,
				 strerror(errno));
	} else {
		good = regular && pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		       !memcmp(header.magic, DATABASE_MAGIC, sizeof(header.magic));
		good = is_known(path, good ? be32toh(header.application_id) : 0,
				be32toh(header.user_version), complain);
	}
	close(fd);
	return good;
}

/*
 * A WAL database cannot be read without its -shm file, which cannot be made in a read-only
 * directory. With no -wal file nothing is writing, so SQLite may treat the file as frozen.
 */
static bool is_frozen(const char *absolute)
{
	char other[PATH_MAX + 8];

	snprintf(other, sizeof(other), "%s-wal", absolute);
	if (!access(other, F_OK))
		return false;
	strrchr(other, '/')[1] = '\0';
	return access(other, W_OK);
}

static int connect_to(const char *path, enum database_use use, sqlite3 **db)
{
	char absolute[PATH_MAX];
	sqlite3_str *text = sqlite3_str_new(NULL);
	const char *name = realpath(path, absolute) ?: "/";

	sqlite3_str_appendall(text, "file:");
	for (const char *c = name; *c; c++)
		sqlite3_str_appendf(text, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
	if (use == DATABASE_READ && is_frozen(name))
		sqlite3_str_appendall(text, "?immutable=1");

	char *uri = sqlite3_str_finish(text);
	int mode = use == DATABASE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
	int code =
		uri ? sqlite3_open_v2(uri, db, mode | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL)
		    : SQLITE_NOMEM;

	sqlite3_free(uri);
	return code;
}

/* A new file gets its schema before WAL is on, which puts our id where check_file looks. */
static bool migrate(sqlite3 *db)
{
	int64_t version;

	if (!database_run(db, "BEGIN IMMEDIATE") ||
	    !database_integer(db, "PRAGMA user_version", &version))
		return false;
	for (; version >= 0 && version < SCHEMA_VERSION; version++)
		if (!database_run(db, "%s PRAGMA user_version = %d", schema_steps[version],
				  (int)version + 1))
			return false;
	return database_run(db, "PRAGMA application_id = %d; COMMIT", SCHEMA_APPLICATION_ID);
}

static bool set_up(sqlite3 *db, const char *path, enum database_use use, complaint *complain)
{
	int64_t version;

	sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
	sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	/* A newer version may so far be in the WAL alone, and closing must not fold that in. */
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (!database_integer(db, "PRAGMA user_version", &version))
		return database_complain(db, "open", path, complain);
	if (!is_known(path, SCHEMA_APPLICATION_ID, version, complain))
		return false;
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	if (use == DATABASE_READ)
		return true;
	if ((version < SCHEMA_VERSION && !migrate(db)) ||
	    !database_run(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			      "PRAGMA secure_delete = ON"))
		return database_complain(db, "write", path, complain);
	return true;
}

sqlite3 *database_open(const char *path, enum database_use use, complaint *complain)
{
	sqlite3 *db = NULL;

	if (!check_file(path, use, complain))
		return NULL;
	if (connect_to(path, use, &db) != SQLITE_OK)
		database_complain(db, "open", path, complain);
	else if (set_up(db, path, use, complain))
		return db;
	database_close(db);
	return NULL;
}

void database_close(sqlite3 *db)
{
	sqlite3_stmt *statement;

	while (db && (statement = sqlite3_next_stmt(db, NULL)))
		sqlite3_finalize(statement);
	sqlite3_close(db);
}

bool database_delete_before(sqlite3 *db, int64_t before_at, int limit,
			    int64_t counts[RECORD_TYPE_COUNT])
{
	char before[TIMESTAMP_SIZE];

	timestamp_format(before, before_at, NULL);
	for (int type = 0; type < RECORD_TYPE_COUNT; type++) {
		const struct schema_table *table = &schema_tables[type];

		if (type == RECORD_MARK) /* they go with their callbacks */
			continue;
		if (!database_run(db,
				  "DELETE FROM %s WHERE seq IN "
				  "(SELECT seq FROM %s WHERE %s < %Q LIMIT %d)",
				  table->name, table->name, table->time_column, before, limit))
			return false;
		counts[type] += sqlite3_changes(db);
	}
	return database_run(db,
			    "DELETE FROM coverage WHERE to_at < %Q;"
			    "UPDATE coverage SET from_at = %Q WHERE from_at < %Q",
			    before, before, before);
}
