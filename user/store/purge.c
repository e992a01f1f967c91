#include "store/purge.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/complaint.h"
#include "store/database.h"

#define CHECKPOINT_TRIES 50
#define CHECKPOINT_WAIT_MS 100

static bool delete_rows(sqlite3 *db, const struct purge_request *request,
			struct purge_result *result)
{
	int64_t counts[RECORD_TYPE_COUNT] = {0};

	if (request->event_id) {
		if (!sql_run(db, "DELETE FROM callbacks WHERE event_id = %Q", request->event_id))
			return false;
		result->callbacks = sqlite3_changes(db);
		return true;
	}
	if (!database_delete_before(db, request->before_at, -1, counts))
		return false;
	for (int type = 0; type < RECORD_TYPE_COUNT; type++)
		*(type == RECORD_CALLBACK ? &result->callbacks : &result->others) += counts[type];
	return true;
}

/* Many short tries, since each blocks a trace's writes, and fails at once during its checkpoint. */
static bool empty_wal(sqlite3 *db)
{
	int code = SQLITE_BUSY;

	sqlite3_busy_timeout(db, CHECKPOINT_WAIT_MS);
	for (int i = 0; code == SQLITE_BUSY && i < CHECKPOINT_TRIES; i++) {
		if (i)
			sqlite3_sleep(CHECKPOINT_WAIT_MS);
		code = sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	}
	return code == SQLITE_OK;
}

/*
 * secure_delete zeroes a row where it lies, but not the copies that page splits left in free space.
 * Only VACUUM drops those. It runs even if nothing matched, to finish a purge that was cut short.
 */
static bool purge_database(const char *path, const struct purge_request *request,
			   struct purge_result *result, complaint *complain)
{
	sqlite3 *db = database_open(path, DATABASE_CHANGE, complain);
	bool good = db;

	if (good && !(sql_run(db, "BEGIN IMMEDIATE") && delete_rows(db, request, result) &&
		      sql_run(db, "COMMIT")))
		good = database_complain(db, "purge", path, complain);
	if (good && !(sql_run(db, "VACUUM") && empty_wal(db))) {
		database_complain(db, "finish erasing", path, complain);
		complain("the records are deleted, but their bytes may remain; run purge again");
		good = false;
	}
	sql_close(db);
	return good;
}

bool store_purge(const char *path, const struct purge_request *request, struct purge_result *result,
		 complaint *complain)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char magic[sizeof(DATABASE_MAGIC)] = "";
	struct stat status;
	bool good = false;

	*result = (struct purge_result){0};
	if (fd < 0) {
		complain("cannot open %s: %s; check the path, and run as its owner", path,
			 strerror(errno));
		return false;
	}
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || read(fd, magic, sizeof(magic)) < 0) {
		complain("%s is not a plain file; give one from trace --db or trace --json", path);
	} else if (!memcmp(magic, DATABASE_MAGIC, sizeof(magic))) {
		close(fd);
		return purge_database(path, request, result, complain);
	} else {
		good = store_purge_lines(path, fd, request, result, complain);
	}
	close(fd);
	return good;
}
