/* Purges JSON Lines by writing what stays to a new file, which then takes the old one's name. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/complaint.h"
#include "record/json.h"
#include "store/lines.h"
#include "store/purge.h"

struct sieve {
	const struct purge_request *request;
	struct purge_result *result;
	char (*erased_ids)[RECORD_ID_SIZE]; /* of the event's callbacks, to find their marks */
	size_t erased_count;
	int64_t records, junk;
	bool newer;
	FILE *out;
};

static bool is_of_event(struct sieve *sieve, const struct record *record)
{
	for (size_t i = 0; record->type == RECORD_MARK && i < sieve->erased_count; i++)
		if (!strcmp(sieve->erased_ids[i], record->mark.callback_id))
			return true;
	if (record->type != RECORD_CALLBACK ||
	    strcmp(record->callback.event_id, sieve->request->event_id) != 0)
		return false;
	memcpy(ARRAY_PUSH(sieve->erased_ids, sieve->erased_count), record->callback.id,
	       RECORD_ID_SIZE);
	return true;
}

/* A line that was cut short is not a record, but may still hold what must be erased. */
static bool is_remnant(const struct sieve *sieve, const char *line, size_t length)
{
	const char *event_id = sieve->request->event_id;
	struct record record;

	if (event_id)
		return memmem(line, length, event_id, strlen(event_id));
	return record_peek_json(&record, line, length) == RECORD_PARSED &&
	       record_time(&record) < sieve->request->before_at;
}

/* An erased period must leave the coverage, or reconcile would call its events lost. */
static bool cut_coverage(struct record *record, int64_t before_at)
{
	int64_t *started_at = record->type == RECORD_CLOCK     ? &record->clock.started_at
			      : record->type == RECORD_SUMMARY ? &record->summary.started_at
							       : NULL;

	if (!started_at || *started_at == NUMBER_NULL || *started_at >= before_at)
		return false;
	*started_at = before_at;
	return true;
}

static void sift(struct sieve *sieve, const char *whole, size_t whole_length)
{
	const struct purge_request *request = sieve->request;
	const char *line = whole;
	size_t length = whole_length;
	struct record record;
	char rewritten[RECORD_JSON_MAX];
	bool has_text = lines_trim(&line, &length);
	enum record_parse parse = record_from_json(&record, line, length);

	sieve->newer |= parse == RECORD_NEWER;
	*(parse == RECORD_MALFORMED ? &sieve->junk : &sieve->records) += has_text;
	if (parse != RECORD_PARSED) {
		if (is_remnant(sieve, line, length))
			sieve->result->others++;
		else
			fwrite(whole, 1, whole_length, sieve->out);
	} else if (request->event_id ? is_of_event(sieve, &record)
				     : record_time(&record) != NUMBER_NULL &&
					       record_time(&record) < request->before_at) {
		++*(record.type == RECORD_CALLBACK ? &sieve->result->callbacks
						   : &sieve->result->others);
	} else if (!request->event_id && cut_coverage(&record, request->before_at)) {
		fwrite(rewritten, 1, record_to_json(&record, rewritten), sieve->out);
	} else {
		fwrite(whole, 1, whole_length, sieve->out);
	}
}

/* False with errno set. */
static bool copy(struct sieve *sieve, int fd, const struct stat *status)
{
	static struct lines lines;
	int out_fd = fileno(sieve->out);
	const char *line;
	size_t length;

	lines_seek(&lines, fd, 0, status->st_size, 0);
	while (!sieve->newer && lines_next(&lines, &line, &length))
		sift(sieve, line, length);
	if (lines.error)
		errno = lines.error;
	return !lines.error && !fflush(sieve->out) && !ferror(sieve->out) &&
	       !fchown(out_fd, status->st_uid, status->st_gid) &&
	       !fchmod(out_fd, status->st_mode & 0777) && !fsync(out_fd);
}

/* The kernel grants a read lease only on a file that nobody has open for writing. */
static bool is_being_written(int fd)
{
	signal(SIGIO, SIG_IGN); /* the kernel sends it to ask for a lease back */
	if (fcntl(fd, F_SETLEASE, F_RDLCK))
		return errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

bool store_purge_lines(const char *path, int fd, const struct purge_request *request,
		       struct purge_result *result, complaint *complain)
{
	struct sieve sieve = {.request = request, .result = result};
	char real[PATH_MAX], temporary[PATH_MAX + 16];
	struct stat status;
	bool good = false;

	if (is_being_written(fd)) {
		complain("%s is still being written; stop its trace first, or use trace --db",
			 path);
		return false;
	}
	snprintf(temporary, sizeof(temporary), "%s.XXXXXX", realpath(path, real) ?: "");

	int out_fd = *temporary == '/' && !fstat(fd, &status) ? mkostemp(temporary, O_CLOEXEC) : -1;

	sieve.out = out_fd < 0 ? NULL : fdopen(out_fd, "w");

	bool copied = sieve.out && copy(&sieve, fd, &status);

	if (sieve.newer)
		complain("%s is from a newer hooklag, and was left as it is; upgrade hooklag",
			 path);
	else if (sieve.junk && !sieve.records)
		complain("%s holds no hooklag records, and was left as it is", path);
	else if (copied && status.st_nlink > 1)
		complain("%s has other hard links, which would keep the records; remove them",
			 path);
	else if (copied && !rename(temporary, real))
		good = true;
	else
		complain("cannot rewrite %s: %s; check the directory's permissions and free space",
			 path, strerror(errno));
	if (!good && out_fd >= 0)
		unlink(temporary);
	if (sieve.out)
		fclose(sieve.out);
	free(sieve.erased_ids);
	return good;
}
