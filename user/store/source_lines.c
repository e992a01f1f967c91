/* Reads JSON Lines. A first pass finds the marks, the coverage, and the times in each block. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "record/json.h"
#include "record/judge.h"
#include "store/coverage_read.h"
#include "store/lines.h"
#include "store/source.h"

#define BLOCK_BYTES (1 << 20)
#define WARNINGS_MAX 5
#define HOSTS_MAX 1024
#define LEADING_JUNK_MAX 1000 /* lines, before the file is taken for something else */

struct block {
	off_t offset, end;
	int64_t lines_before;
	int64_t first_at, last_at;
	unsigned types;
};

struct file {
	int fd;
	struct block *blocks;
	size_t block_count;
	int64_t records, unknown;
	int64_t warned[WARNINGS_MAX + 1]; /* the numbers of the bad lines that were mentioned */
	size_t warning_count;
	struct coverage_reader coverage;
};

struct cursor {
	struct source *source;
	const struct source_query *query;
	const struct block *block; /* the one being read, or NULL before the first */
	struct lines lines;
};

static void warn_of_line(struct source *source, int64_t number, bool is_last)
{
	struct file *file = source->state;

	for (size_t i = 0; i < file->warning_count; i++)
		if (file->warned[i] == number || i == WARNINGS_MAX)
			return;
	file->warned[file->warning_count++] = number;
	progress_clear(&source->shared->progress);
	if (file->warning_count > WARNINGS_MAX)
		source->shared->complain("warning: %s has more lines that are not records; they "
					 "are skipped too",
					 source->path);
	else
		source->shared->complain("warning: %s line %lld %s, and is skipped", source->path,
					 (long long)number,
					 is_last ? "is cut short" : "is not a whole record");
}

static bool read_failed(struct source *source, const struct lines *lines)
{
	if (lines->error)
		source->shared->complain("cannot read %s: %s; check the disk", source->path,
					 strerror(lines->error));
	return lines->error;
}

static bool note_record(struct source *source, struct block *block, const struct record *record)
{
	struct file *file = source->state;
	struct store_period *extent = period_find(&source->extents, record->host);
	int64_t at = record_time(record);

	if (!extent && source->extents.count == HOSTS_MAX) {
		source->shared->complain("%s names over %d hosts; split it", source->path,
					 HOSTS_MAX);
		return false;
	}
	if (!extent)
		extent = period_add(&source->extents, record->host, INT64_MAX, INT64_MIN);
	period_widen(extent, at);
	coverage_reader_take(&file->coverage, source, extent - source->extents.periods, record);
	source->is_filtered |= judge_is_filter(record);
	if (record->type == RECORD_MARK)
		scratch_add_mark(source->shared->scratch, record);
	block->types |= STORE_TYPE(record->type);
	block->first_at = at < block->first_at ? at : block->first_at;
	block->last_at = at > block->last_at ? at : block->last_at;
	return true;
}

static bool refuse(struct source *source)
{
	source->shared->complain("%s holds no hooklag records; give a file from trace --db or "
				 "trace --json, not compressed, and for JSON in UTF-8",
				 source->path);
	return false;
}

static bool index_lines(struct source *source, struct lines *lines)
{
	struct file *file = source->state;
	struct block *block = NULL;
	struct record record;
	int64_t junk = 0, first_junk = 0;
	const char *line;
	size_t length;

	lines_seek(lines, file->fd, 0, source->bytes, 0);
	while (lines_next(lines, &line, &length)) {
		bool is_cut = line[length - 1] != '\n' && lines->offset == source->bytes;

		if (!block || block->end - block->offset >= BLOCK_BYTES) {
			block = &file->blocks[file->block_count++];
			*block = (struct block){lines->offset - (off_t)length,
						0,
						lines->number - 1,
						INT64_MAX,
						INT64_MIN,
						0};
			source_progress(source, (double)block->offset / (double)source->bytes);
		}
		block->end = lines->offset;
		if (!lines_trim(&line, &length))
			continue;

		bool doubtful = is_cut || line[length - 1] != '}';
		enum record_parse result =
			(doubtful ? record_from_json : record_peek_json)(&record, line, length);

		if (result == RECORD_NEWER) {
			source->shared->complain("%s line %lld is from a newer hooklag; upgrade it",
						 source->path, (long long)lines->number);
			return false;
		}
		if (result != RECORD_MALFORMED) {
			if (!file->records++ && junk)
				warn_of_line(source, first_junk, false);
			file->unknown += result == RECORD_UNKNOWN_TYPE;
			if (result == RECORD_PARSED && !note_record(source, block, &record))
				return false;
		} else if (file->records ||
			   (is_cut && !junk && length > 4 && !memcmp(line, "{\"v\"", 4))) {
			warn_of_line(source, lines->number, is_cut);
		} else if (!junk++) {
			first_junk = lines->number;
		} else if (junk > LEADING_JUNK_MAX) {
			break;
		}
	}
	return !read_failed(source, lines) && (file->records || !junk || refuse(source));
}

static bool has_text(const char *line, size_t length, const char *text)
{
	return memmem(line, length, text, strlen(text));
}

/* Knows a line only as hooklag spells it. Any other spelling is left to the parser. */
static bool may_be_in(enum subset subset, const char *line, size_t length)
{
	if (subset == SUBSET_PASSED_ON)
		return !has_text(line, length, "\"remote\":null") ||
		       !has_text(line, length, "\"failover\":null");
	return subset == SUBSET_ALL ||
	       !has_text(line, length, "\"provider\":null,\"event_id\":null") ||
	       has_text(line, length, "\"is_callback\":true") ||
	       has_text(line, length, "\"payment_id\":\"") ||
	       has_text(line, length, "\"order_id\":\"");
}

/*
 * For a line with no escapes. It reads the line once, however many ids are wanted. An id's start is
 * enough, since the parser cuts one that is too long.
 */
static bool may_have_id(const char *line, size_t length, const struct store_ids *ids)
{
	static const char key_end[] = "_id\"";
	const char *end = line + length;

	while ((line = memmem(line, end - line, key_end, strlen(key_end)))) {
		for (line += strlen(key_end); line < end && strchr(": \t\r", *line);)
			line++;

		const char *close =
			line < end && *line == '"' ? memchr(line + 1, '"', end - line - 1) : NULL;

		for (size_t i = 0; close && i < ids->count; i++)
			if (strlen(ids->all[i].text) <= (size_t)(close - line - 1) &&
			    !memcmp(ids->all[i].text, line + 1, strlen(ids->all[i].text)))
				return true;
	}
	return false;
}

/* Saves parsing most lines. A line with no escapes can only hold an id byte for byte. */
static bool may_hold(const char *line, size_t length, const struct source_query *query,
		     const struct block *block, struct record *record)
{
	if (query->ids.count)
		return memchr(line, '\\', length) || may_have_id(line, length, &query->ids);
	if (!(block->types & STORE_TYPE(RECORD_CALLBACK)) ||
	    query->types & STORE_TYPE(RECORD_CALLBACK))
		return may_be_in(query->subset, line, length);
	return record_peek_json(record, line, length) == RECORD_PARSED &&
	       record->type != RECORD_CALLBACK;
}

static bool overlaps(const struct block *block, const struct source_query *query)
{
	unsigned types = block->types & query->types;

	return types && block->last_at >= query->since_at &&
	       (block->first_at < query->until_at ||
		(query->later_losses && types & STORE_TYPE(RECORD_LOSS)));
}

static void *begin(struct source *source, const struct source_query *query)
{
	struct cursor *cursor = memory_checked(malloc(sizeof(*cursor)));

	cursor->source = source;
	cursor->query = query;
	cursor->block = NULL;
	return cursor;
}

/* Moves on to the next block that the query needs. False if there is none. */
static bool next_block(struct cursor *cursor)
{
	const struct file *file = cursor->source->state;
	const struct block *block = cursor->block ? cursor->block + 1 : file->blocks;

	while (block < file->blocks + file->block_count && !overlaps(block, cursor->query))
		block++;
	if (block == file->blocks + file->block_count)
		return false;
	cursor->block = block;
	source_progress(cursor->source, (double)block->offset / (double)cursor->source->bytes);
	lines_seek(&cursor->lines, file->fd, block->offset, block->end, block->lines_before);
	return true;
}

static bool next_in_block(struct cursor *cursor, struct record *record)
{
	const char *line;
	size_t length;

	while (lines_next(&cursor->lines, &line, &length)) {
		if (!lines_trim(&line, &length) ||
		    !may_hold(line, length, cursor->query, cursor->block, record))
			continue;

		enum record_parse result = record_from_json(record, line, length);

		if (result == RECORD_MALFORMED)
			warn_of_line(cursor->source, cursor->lines.number, false);
		else if (result == RECORD_PARSED && cursor->query->types & STORE_TYPE(record->type))
			return true;
	}
	return false;
}

static enum source_step next(void *state, struct record *record)
{
	struct cursor *cursor = state;

	while (!cursor->block || !next_in_block(cursor, record)) {
		if (cursor->block && read_failed(cursor->source, &cursor->lines))
			return SOURCE_FAILED;
		if (!next_block(cursor))
			return SOURCE_END;
	}
	return SOURCE_RECORD;
}

/* The query narrows with each find, so the blocks after the first are passed over. */
static bool next_callback(struct source *source, int64_t since_at, int64_t *at)
{
	struct source_query query = {since_at, *at, .types = STORE_TYPE(RECORD_CALLBACK)};
	struct cursor *cursor = begin(source, &query);
	enum source_step step;
	struct record record;

	while ((step = next(cursor, &record)) == SOURCE_RECORD) {
		int64_t arrived_at = record.callback.arrived_at;

		if (arrived_at != NUMBER_NULL && arrived_at >= since_at && arrived_at < *at)
			*at = query.until_at = arrived_at;
	}
	free(cursor);
	return step == SOURCE_END;
}

static void close_file(struct source *source)
{
	struct file *file = source->state;

	close(file->fd);
	free(file->blocks);
	free(file);
}

bool source_open_lines(struct source *source, int fd)
{
	static const struct source_kind kind = {false, begin,	      next,
						free,  next_callback, close_file};
	struct file *file = memory_checked(calloc(1, sizeof(*file)));

	file->blocks =
		memory_checked(calloc(source->bytes / BLOCK_BYTES + 1, sizeof(struct block)));
	file->fd = fd;
	source->kind = &kind;
	source->state = file;

	struct lines *lines = memory_checked(malloc(sizeof(*lines)));
	bool indexed = index_lines(source, lines);

	free(lines);
	coverage_reader_end(&file->coverage, source);
	if (!indexed)
		return false;
	progress_clear(&source->shared->progress);
	if (source->is_filtered)
		source->shared->complain("warning: %s is from trace --slow, so it holds only the "
					 "callbacks that were slow or failed",
					 source->path);
	if (file->unknown)
		source->shared->complain("warning: %s has %s of a type that this hooklag "
					 "does not know; %s skipped",
					 source->path, TEXT_COUNT(file->unknown, "record"),
					 TEXT_AGREE(file->unknown, "{it is|they are}"));
	return true;
}
