#include "store/snapshot.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/database.h"

static bool complain_of_room(const char *cause, complaint *complain)
{
	complain("cannot use a temporary file: %s; free some space, or set TMPDIR", cause);
	return false;
}

/* One step copies every page in one read transaction, which no writer waits for. */
static bool back_up(sqlite3 *source, const char *path, sqlite3 *copy, complaint *complain)
{
	sqlite3_backup *backup =
		sql_run(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
			? sqlite3_backup_init(copy, "main", source, "main")
			: NULL;

	if (!backup)
		return complain_of_room(sqlite3_errmsg(copy), complain);

	int code = sqlite3_backup_step(backup, -1);

	sqlite3_backup_finish(backup);
	if (code == SQLITE_FULL)
		return complain_of_room(sqlite3_errstr(code), complain);
	if (code != SQLITE_DONE)
		complain("cannot copy %s: %s; %s", path, sqlite3_errstr(code),
			 database_remedy(code));
	return code == SQLITE_DONE;
}

static bool pass_on(int fd, FILE *out, complaint *complain)
{
	char bytes[65536];
	ssize_t count;

	while ((count = read(fd, bytes, sizeof(bytes))) > 0 && fwrite(bytes, count, 1, out))
		continue;
	return count >= 0 || complain_of_room(strerror(errno), complain);
}

/* The copy goes through a file, so that a slow reader of `out` does not make the WAL grow. */
static bool write_through_file(sqlite3 *source, const char *path, FILE *out, complaint *complain)
{
	char name[PATH_MAX];
	sqlite3 *copy = NULL;

	snprintf(name, sizeof(name), "%s/hooklag-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);

	int fd = mkstemp(name);

	if (fd < 0)
		return complain_of_room(strerror(errno), complain);
	sqlite3_open_v2(name, &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	unlink(name);

	bool done = back_up(source, path, copy, complain);

	sql_close(copy);
	done = done && pass_on(fd, out, complain);
	close(fd);
	return done;
}

bool snapshot_write(const char *path, FILE *out, complaint *complain)
{
	sqlite3 *source = database_open(path, DATABASE_READ, complain);
	bool done = source && write_through_file(source, path, out, complain);

	sql_close(source);
	return done;
}
