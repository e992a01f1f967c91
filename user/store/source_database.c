#include <stdio.h>
#include <string.h>

#include "base/utf8.h"
#include "store/database.h"
#include "store/rows.h"
#include "store/schema.h"
#include "store/source.h"
#include "store/upgrade.h"

#define PROGRESS_ROWS 8192

static bool complain(struct source *source)
{
	progress_clear(&source->shared->progress);
	return database_complain(source->state, "read", source->path, source->shared->complain);
}

static bool pass_rows(struct source *source, struct row_reader *reader, record_sink *sink,
		      void *context)
{
	struct record record;
	int64_t first, last, count = 0;
	int code;

	if (!sql_integer(source->state, "SELECT min(seq) FROM callbacks", &first) ||
	    !sql_integer(source->state, "SELECT max(seq) FROM callbacks", &last))
		return false;
	while ((code = row_reader_next(reader, &record)) == SQLITE_ROW) {
		sink(context, &record);
		if (++count % PROGRESS_ROWS == 0 && reader->type == RECORD_CALLBACK)
			source_progress(source, (sqlite3_column_double(reader->statement, 0) -
						 (double)first) /
							((double)last - (double)first));
	}
	return code == SQLITE_DONE;
}

static bool scan_table(struct source *source, enum record_type type,
		       const struct store_query *query, record_sink *sink, void *context)
{
	bool bounded = query->since_at != INT64_MIN || query->until_at != INT64_MAX;
	const char *time = schema_tables[type].time_column;
	struct row_reader reader;
	char rest[128] = "";

	/* For one event, reader.c filters by time, so that SQLite uses the event's index. */
	if (query->event_id)
		snprintf(rest, sizeof(rest), "WHERE event_id = ?");
	else if (bounded)
		snprintf(rest, sizeof(rest), "WHERE %s >= ? AND %s < ?", time, time);

	bool good = row_reader_open(&reader, source->state, type,
				    type == RECORD_CALLBACK ? query->fields : FIELDS_ALL, rest);

	if (good && query->event_id) {
		sqlite3_bind_text(reader.statement, 1, query->event_id, -1, SQLITE_STATIC);
	} else if (good && bounded) {
		row_bind_time(reader.statement, 1, query->since_at);
		row_bind_time(reader.statement, 2, query->until_at);
	}
	good = (good && pass_rows(source, &reader, sink, context)) || complain(source);
	row_reader_close(&reader);
	return good;
}

static bool scan(struct source *source, const struct store_query *query, record_sink *sink,
		 void *context)
{
	for (int type = 0; type < RECORD_TYPE_COUNT; type++)
		if (query->types & STORE_TYPE(type) &&
		    !scan_table(source, type, query, sink, context))
			return false;
	return true;
}

static bool next_callback(struct source *source, int64_t since_at, int64_t *at)
{
	sqlite3_stmt *statement = sql_prepare(
		source->state, "SELECT min(arrived_at) FROM callbacks WHERE arrived_at >= ?");

	if (!statement)
		return complain(source);
	row_bind_time(statement, 1, since_at);

	int64_t found_at =
		sqlite3_step(statement) == SQLITE_ROW ? row_time(statement, 0) : NUMBER_NULL;

	/* A time that somebody stored in another form may sort out of place. */
	if (found_at != NUMBER_NULL && found_at < *at)
		*at = found_at > since_at ? found_at : since_at;
	return sqlite3_finalize(statement) == SQLITE_OK || complain(source);
}

static void close_database(struct source *source)
{
	sql_close(source->state);
}

static bool read_coverage(struct source *source)
{
	sqlite3_stmt *rows = sql_prepare(source->state,
					 "SELECT coalesce(host, ''), from_at, to_at FROM coverage");

	while (rows && sqlite3_step(rows) == SQLITE_ROW) {
		const unsigned char *text = sqlite3_column_text(rows, 0);
		int64_t from_at = row_time(rows, 1), to_at = row_time(rows, 2);
		char host[RECORD_HOST_SIZE];

		if (!text || from_at == NUMBER_NULL || to_at < from_at)
			continue;
		utf8_copy(host, sizeof(host), text, sqlite3_column_bytes(rows, 0));
		period_add(&source->shared->coverage, host, from_at, to_at);

		struct store_period *extent =
			period_find(&source->extents, host)
				?: period_add(&source->extents, host, from_at, to_at);

		period_widen(extent, from_at);
		period_widen(extent, to_at);
	}
	return rows && sqlite3_finalize(rows) == SQLITE_OK;
}

/* A record can be older than its trace, as when its connection was already waiting. */
static bool widen_extents(struct source *source, const struct schema_table *table)
{
	sqlite3_stmt *ends = sql_prepare(
		source->state, "SELECT (SELECT min(%s) FROM %s), (SELECT max(%s) FROM %s)",
		table->time_column, table->name, table->time_column, table->name);

	if (ends && sqlite3_step(ends) == SQLITE_ROW) {
		for (size_t i = 0; i < source->extents.count; i++) {
			period_widen(&source->extents.periods[i], row_time(ends, 0));
			period_widen(&source->extents.periods[i], row_time(ends, 1));
		}
	}
	return ends && sqlite3_finalize(ends) == SQLITE_OK;
}

bool source_open_database(struct source *source)
{
	static const struct source_kind kind = {scan, next_callback, close_database};

	source->kind = &kind;
	source->state = database_open(source->path, DATABASE_READ, source->shared->complain);
	if (!source->state)
		return false;
	/* One transaction for the life of the store, so that every scan sees the same rows. */
	if (!upgrade_begin_reading(source->state) || !read_coverage(source))
		return complain(source);
	for (int type = 0; type < RECORD_TYPE_COUNT; type++)
		if (type != RECORD_MARK && !widen_extents(source, &schema_tables[type]))
			return complain(source);
	return true;
}
