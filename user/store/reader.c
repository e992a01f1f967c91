#include "store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/complaint.h"
#include "base/memory.h"
#include "store/database.h"
#include "store/source.h"

#define ALL_TYPES ((STORE_TYPE(RECORD_TYPE_COUNT) - 1) & ~STORE_TYPE(RECORD_MARK))
#define MARKED_FIELDS (FIELDS_ID | FIELDS_TIMES | FIELDS_LAGS | FIELDS_RESULT)

struct input {
	struct source source;
	struct stat status;
	struct period_list contested; /* where another file may hold the same records */
};

struct store {
	struct shared shared;
	bool failed;
	size_t count;
	struct input inputs[];
};

/* A scan of one input. */
struct pass {
	struct store *store;
	struct input *input;
	struct store_query query;
	record_sink *sink;
	void *context;
};

static bool cannot_read(const struct source *source)
{
	source->shared->complain("cannot read %s: %s; %s", source->path, strerror(errno),
				 errno == EACCES ? "run as its owner, or with sudo"
						 : "give a file from trace --db or trace --json");
	return false;
}

/* Copies a pipe into an unlinked file, which can be read many times. Returns that, or -1. */
static int spool(struct source *source, int from)
{
	const char *directory = getenv("TMPDIR") ?: "/tmp";
	char buffer[1 << 16];
	ssize_t size = 0;

	snprintf(buffer, sizeof(buffer), "%s/hooklag-XXXXXX", directory);

	int fd = mkostemp(buffer, O_CLOEXEC);
	bool written = fd >= 0 && !unlink(buffer);

	while (written && (size = read(from, buffer, sizeof(buffer))) > 0) {
		errno = ENOSPC;
		written = write(fd, buffer, size) == size;
	}
	if (written && !size)
		return fd;
	if (written)
		cannot_read(source);
	else
		source->shared->complain("cannot keep a copy of %s in %s: %s; set TMPDIR",
					 source->path, directory, strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Closing any descriptor of a database drops SQLite's locks on it, so none is opened twice. */
static bool is_repeated(const struct store *store, const struct input *input)
{
	for (const struct input *other = store->inputs; other < input; other++)
		if (other->status.st_dev == input->status.st_dev &&
		    other->status.st_ino == input->status.st_ino)
			return true;
	return false;
}

static bool open_input(struct store *store, const char *path)
{
	struct input *input = &store->inputs[store->count];
	struct source *source = &input->source;
	bool is_stdin = !strcmp(path, "-");
	char magic[sizeof(DATABASE_MAGIC)] = "";

	*source = (struct source){.path = is_stdin ? "stdin" : path, .shared = &store->shared};
	if (is_stdin ? fstat(STDIN_FILENO, &input->status) : stat(path, &input->status))
		return cannot_read(source);
	if (is_repeated(store, input))
		return true;

	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	bool is_stream = !S_ISREG(input->status.st_mode);

	if (fd < 0)
		return cannot_read(source);
	if (is_stream) {
		int copy = spool(source, fd);

		close(fd);
		if (copy < 0)
			return false;
		fd = copy;
	}
	source->bytes = lseek(fd, 0, SEEK_END);
	source->bytes_before = store->shared.bytes;
	store->shared.bytes += source->bytes;
	store->count++;
	if (pread(fd, magic, sizeof(magic), 0) < 0 ||
	    memcmp(magic, DATABASE_MAGIC, sizeof(magic)) != 0)
		return source_open_lines(source, fd);
	close(fd);
	if (!is_stream && !is_stdin)
		return source_open_database(source);
	store->shared.complain("%s is a database, which cannot be piped; give its path",
			       source->path);
	return false;
}

static void find_contested(struct input *input, const struct input *other)
{
	for (size_t i = 0; i < input->source.extents.count; i++) {
		const struct store_period *mine = &input->source.extents.periods[i];
		const struct store_period *theirs = period_find(&other->source.extents, mine->host);

		if (theirs && theirs->from_at <= mine->to_at && mine->from_at <= theirs->to_at)
			period_add(&input->contested, mine->host, theirs->from_at, theirs->to_at);
	}
	period_merge(&input->contested);
}

struct store *store_open(char *const *paths, size_t count, complaint *complain)
{
	struct store *store =
		memory_checked(calloc(1, sizeof(*store) + count * sizeof(struct input)));

	store->shared.complain = complain;
	store->shared.scratch = scratch_open(complain);
	progress_begin(&store->shared.progress, "indexing");

	bool good = !scratch_failed(store->shared.scratch);

	for (size_t i = 0; good && i < count; i++)
		good = open_input(store, paths[i]) && !scratch_failed(store->shared.scratch);
	progress_clear(&store->shared.progress);
	store->shared.progress.label = "reading";
	if (!good) {
		store_close(store);
		return NULL;
	}
	period_merge(&store->shared.coverage);
	for (size_t i = 0; i < store->count; i++)
		for (size_t k = 0; k < store->count; k++)
			if (k != i)
				find_contested(&store->inputs[i], &store->inputs[k]);
	return store;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	for (struct input *input = store->inputs; input < store->inputs + store->count; input++) {
		if (input->source.kind)
			input->source.kind->close(&input->source);
		free(input->source.extents.periods);
		free(input->contested.periods);
	}
	scratch_close(store->shared.scratch);
	free(store->shared.coverage.periods);
	free(store);
}

static bool is_contested(const struct input *input, const char *host, int64_t at)
{
	for (size_t i = 0; i < input->contested.count; i++) {
		const struct store_period *period = &input->contested.periods[i];

		if (period->from_at <= at && at <= period->to_at && !strcmp(period->host, host))
			return true;
	}
	return false;
}

static void filter(void *context, const struct record *record)
{
	struct pass *pass = context;
	struct scratch *scratch = pass->store->shared.scratch;
	int64_t at = record_time(record);

	if (at < pass->query.since_at || at >= pass->query.until_at ||
	    (pass->query.event_id && strcmp(record->callback.event_id, pass->query.event_id) != 0))
		return;
	if (is_contested(pass->input, record->host, at) &&
	    !scratch_claim(scratch, record, pass->input - pass->store->inputs))
		return;
	/* The cast is safe: the record is in a source's own buffer. */
	if (record->type == RECORD_CALLBACK && scratch_has_marks(scratch))
		scratch_fold_marks(scratch, (struct record *)record);
	pass->sink(pass->context, record);
}

bool store_scan(struct store *store, const struct store_query *query, record_sink *sink,
		void *context)
{
	struct pass pass = {store, NULL, *query, sink, context};
	unsigned fields = query->fields ?: FIELDS_ALL;

	pass.query.since_at = query->since_at ?: INT64_MIN;
	pass.query.until_at = query->until_at ?: INT64_MAX;
	pass.query.types = (query->types ?: ALL_TYPES) & ALL_TYPES;
	if (query->event_id) {
		pass.query.types &= STORE_TYPE(RECORD_CALLBACK);
		fields |= FIELDS_EVENT;
	}
	if (scratch_has_marks(store->shared.scratch))
		fields |= MARKED_FIELDS;
	for (size_t i = 0; !store->failed && i < store->count; i++) {
		struct source *source = &store->inputs[i].source;

		pass.input = &store->inputs[i];
		pass.query.fields = fields | (pass.input->contested.count ? FIELDS_ID : 0);
		store->failed = !source->kind->scan(source, &pass.query, filter, &pass) ||
				scratch_failed(store->shared.scratch);
	}
	progress_clear(&store->shared.progress);
	return !store->failed;
}

const struct store_period *store_coverage(const struct store *store, size_t *count)
{
	*count = store->shared.coverage.count;
	return store->shared.coverage.periods;
}

int64_t store_next_callback_at(struct store *store, int64_t since_at)
{
	int64_t at = INT64_MAX;

	for (size_t i = 0; !store->failed && i < store->count; i++) {
		struct source *source = &store->inputs[i].source;

		store->failed = !source->kind->next_callback(source, since_at, &at);
	}
	progress_clear(&store->shared.progress);
	/* After a failure any time will do: the caller scans from it, and that scan fails. */
	if (store->failed)
		return since_at ?: 1;
	return at == INT64_MAX ? NUMBER_NULL : at;
}
