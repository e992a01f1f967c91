/* Purges a database: deletes the rows, gives space back where it may, and sweeps what is left. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/database.h"
#include "store/purge/names.h"
#include "store/purge/purge.h"
#include "store/purge/rebuild.h"
#include "store/purge/rows.h"
#include "store/purge/sweep.h"
#include "store/room.h"

#define PAGE_OVERHEAD_BYTES 64 /* in the WAL and its index */
#define TRACE_SILENCE_MS 1200  /* a trace commits twice a second, even with nothing to record */

static bool is_being_written(const struct purge_file *file)
{
	int64_t first, latest;

	if (!sql_integer(file->db, "PRAGMA data_version", &first))
		return true;
	for (int waited_ms = 0; waited_ms < TRACE_SILENCE_MS && purge_file_is_shared(file);) {
		waited_ms += sqlite3_sleep(PURGE_RETRY_MS);
		if (!sql_integer(file->db, "PRAGMA data_version", &latest) || latest != first)
			return true;
	}
	return false;
}

/*
 * VACUUM needs room for two copies of what stays, and must not fill the disk. The free pages'
 * blocks are given up only if that makes the room: in a file with holes, a trace could not rely on
 * its free pages. Returns an SQLite code, but a file that only keeps its size is no failure.
 */
static int shrink(const struct purge_file *file)
{
	int64_t pages, free_pages, page_size;
	struct statvfs disk;

	if (!sql_integer(file->db, "PRAGMA page_count", &pages) ||
	    !sql_integer(file->db, "PRAGMA freelist_count", &free_pages) ||
	    !sql_integer(file->db, "PRAGMA page_size", &page_size))
		return sqlite3_errcode(file->db);
	if (fstatvfs(file->fd, &disk))
		return SQLITE_IOERR;

	int64_t needed = 2 * (pages - free_pages) * (page_size + PAGE_OVERHEAD_BYTES);
	int64_t lacking = needed - (int64_t)(disk.f_bavail * disk.f_frsize);
	bool fits = lacking < free_pages * page_size;
	int code = fits && lacking > 0 ? purge_sweep(file, true) : SQLITE_OK;

	if (!code && !(fits && sql_run(file->db, "VACUUM")) && free_pages)
		file->complain("warning: %s keeps its size, and new records will use the space; to "
			       "shrink it, run purge again with %lld MB free on its disk and in "
			       "TMPDIR or /var/tmp",
			       file->path, (long long)(needed >> 20) + 1);
	return code;
}

/* This runs even if nothing matched, to finish a purge that was cut short. */
static int erase_bytes(const struct purge_file *file, const struct purge_request *request)
{
	int code = request->id || is_being_written(file) ? SQLITE_OK : shrink(file);

	return code ?: purge_sweep(file, false);
}

static bool is_ours(const struct purge_file *file, struct header header)
{
	char message[PATH_MAX + 256];

	if (header.kind != HEADER_OURS)
		file->complain("%s", header_explain(header, file->path, message, sizeof(message)));
	return header.kind == HEADER_OURS;
}

static void complain_of(const struct purge_file *file, int code, bool are_deleted)
{
	const char *remedy = database_remedy(code);

	if (code == SQLITE_FULL)
		remedy = "free a few megabytes on its disk";
	else if (code == SQLITE_NOTADB && are_deleted)
		remedy = "its pages have reserved bytes, so copy it with sqlite3's .clone";
	else if (code == SQLITE_CANTOPEN && are_deleted)
		remedy = "do not move it meanwhile";
	file->complain("cannot %s %s: %s; %s", are_deleted ? "finish erasing" : "purge", file->path,
		       code == sqlite3_errcode(file->db) ? sqlite3_errmsg(file->db)
							 : sqlite3_errstr(code),
		       remedy);
}

static bool purge(struct purge_file *file, const struct purge_request *request,
		  struct purge_result *result)
{
	struct header header;

	room_release(file->fd);

	bool is_open = database_connect(file->real, &file->db) && database_judge(file->db, &header);

	if (is_open && !is_ours(file, header))
		return false;

	int code = is_open && database_make_writable(file->db)
			   ? purge_rows(file, request, result)
			   : sqlite3_errcode(file->db) ?: SQLITE_ERROR;
	bool are_deleted = !code;

	if (are_deleted)
		code = erase_bytes(file, request);
	if (room_may_lack(code) && (code == SQLITE_FULL || room_is_out(file->fd))) {
		sql_close(file->db);
		file->db = NULL;
		code = purge_rebuild(file, are_deleted ? NULL : request, result) ? SQLITE_OK
										 : SQLITE_FULL;
	}
	if (!code)
		return true;
	complain_of(file, code, are_deleted);
	if (are_deleted)
		file->complain(
			"the records are deleted, but their bytes may remain; run purge again");
	else if (result->callbacks || result->others)
		file->complain("only some of the records are deleted; run purge again");
	return false;
}

bool store_purge_database(const char *path, const struct purge_request *request,
			  struct purge_result *result, complaint *complain)
{
	char real[PATH_MAX];
	struct purge_file file = {path, real, complain, .fd = -1};
	bool good = false;

	if (!realpath(path, real) || (file.fd = open(real, O_RDWR | O_CLOEXEC)) < 0) {
		complain("cannot open %s: %s; run as its owner, or with sudo", path,
			 strerror(errno));
		return false;
	}
	if (is_ours(&file, header_read(file.fd)) && purge_names_check(&file)) {
		good = purge(&file, request, result);
		sql_close(file.db);
		if (!purge_file_is_shared(&file))
			room_keep(file.fd);
	}
	close(file.fd);
	return good;
}
