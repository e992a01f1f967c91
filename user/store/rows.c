#include "store/rows.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "store/schema.h"

#define NUMBER_MAX 1e17

/* The columns that record_fold_mark can change. */
static const char *const stamp_columns[] = {"received_at", "handled_at", "visible_at",	 "entry",
					    "handled_by",  "lag_ms_app", "lag_ms_handle"};

void row_bind_time(sqlite3_stmt *statement, int index, int64_t at)
{
	char text[TIMESTAMP_LENGTH];

	timestamp_put(text, at);
	sqlite3_bind_text(statement, index, text, sizeof(text), SQLITE_TRANSIENT);
}

static int64_t value_time(sqlite3_value *value)
{
	const char *text = (const char *)sqlite3_value_text(value);
	int64_t at = NUMBER_NULL;

	if (text)
		timestamp_parse(text, sqlite3_value_bytes(value), NULL, &at);
	return at;
}

int64_t row_time(sqlite3_stmt *statement, int column)
{
	return value_time(sqlite3_column_value(statement, column));
}

/* Leaves the field as it is for a NULL, or for a value that it cannot hold. */
static void read_field(sqlite3_stmt *statement, int column, const struct field *field, void *base)
{
	sqlite3_value *value = sqlite3_column_value(statement, column);
	const char *text;
	double number;

	if (sqlite3_value_type(value) == SQLITE_NULL)
		return;
	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_WORD:
		text = (const char *)sqlite3_value_text(value);
		if (text)
			field_set_text(field, base, text, sqlite3_value_bytes(value));
		break;
	case FIELD_TIME:
		field_set_number(field, base, value_time(value));
		break;
	case FIELD_TRUTH:
		field_set_truth(field, base, sqlite3_value_int64(value));
		break;
	case FIELD_INTEGER:
	case FIELD_DECIMAL:
		number = sqlite3_value_double(value) * (field->kind == FIELD_DECIMAL ? 1000 : 1);
		if (fabs(number) < NUMBER_MAX)
			field_set_number(field, base, (int64_t)(number + copysign(0.5, number)));
		break;
	}
}

/* A time is written into `time`, which has to last until the statement has run. */
static void bind_field(sqlite3_stmt *statement, int index, const struct field *field,
		       const void *base, char time[TIMESTAMP_LENGTH])
{
	if (field_is_null(field, base)) {
		sqlite3_bind_null(statement, index);
		return;
	}
	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_WORD:
		sqlite3_bind_text(statement, index, field_text(field, base), -1, SQLITE_STATIC);
		break;
	case FIELD_TIME:
		timestamp_put(time, field_number(field, base));
		sqlite3_bind_text(statement, index, time, TIMESTAMP_LENGTH, SQLITE_STATIC);
		break;
	case FIELD_TRUTH:
		sqlite3_bind_int(statement, index, field_is_true(field, base));
		break;
	case FIELD_INTEGER:
		sqlite3_bind_int64(statement, index, field_number(field, base));
		break;
	case FIELD_DECIMAL:
		sqlite3_bind_double(statement, index, (double)field_number(field, base) / 1000);
		break;
	}
}

/* "[host],[at]". Brackets, because SQLite takes an unknown "name" for a string. */
static char *column_list(const struct field_table *table, unsigned sets)
{
	sqlite3_str *list = sqlite3_str_new(NULL);

	for (size_t i = 0; i < table->count; i++)
		if (table->fields[i].sets & sets)
			sqlite3_str_appendf(list, "%s[%s]", sqlite3_str_length(list) ? "," : "",
					    table->fields[i].column);
	return sqlite3_str_finish(list);
}

static bool prepare_select(struct row_reader *reader, sqlite3 *db, unsigned sets,
			   unsigned sorting_sets, const char *rest)
{
	enum record_type type = reader->type;
	const struct field_table *table = &record_fields[type];
	sqlite3_str *list = sqlite3_str_new(NULL);

	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		if (!(field->sets & sets))
			continue;
		reader->fields[reader->count++] = field;
		sqlite3_str_appendf(list, ",[%s]", field->column);
	}
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		if (field->sets & sets || !(field->sets & sorting_sets))
			continue;
		reader->fields[reader->count + reader->sorting_count++] = field;
		sqlite3_str_appendf(list, ",[%s]", field->column);
	}
	if (reader->sorting_count)
		sqlite3_str_appendall(list, "," ROW_IS_RECOGNISED);
	reader->statement = sql_prepare(db, "SELECT seq%z FROM %s %s", sqlite3_str_finish(list),
					schema_tables[type].name, rest);
	if (!reader->statement || type != RECORD_CALLBACK || !(sets & FIELDS_HOPS))
		return reader->statement;
	reader->hops =
		sql_prepare(db, "SELECT %z FROM hops WHERE callback_seq = ? ORDER BY position",
			    column_list(&hop_fields, FIELDS_ALL));
	return reader->hops;
}

bool row_reader_open(struct row_reader *reader, sqlite3 *db, enum record_type type, unsigned sets,
		     const char *rest)
{
	*reader = (struct row_reader){.type = type};
	return prepare_select(reader, db, sets, 0, rest);
}

bool row_reader_open_to_sort(struct row_reader *reader, sqlite3 *db, unsigned sets,
			     const char *rest)
{
	*reader = (struct row_reader){.type = RECORD_CALLBACK};
	return prepare_select(reader, db, sets, FIELDS_EVENT | FIELDS_REQUEST | FIELDS_RESULT,
			      rest);
}

void row_reader_close(struct row_reader *reader)
{
	sqlite3_finalize(reader->statement);
	sqlite3_finalize(reader->hops);
}

static int read_hops(struct row_reader *reader, struct callback *callback)
{
	sqlite3_bind_int64(reader->hops, 1, sqlite3_column_int64(reader->statement, 0));
	while (callback->hop_count < RECORD_HOPS_MAX && sqlite3_step(reader->hops) == SQLITE_ROW) {
		struct hop *hop = &callback->hops[callback->hop_count++];

		hop_init(hop);
		for (size_t i = 0; i < hop_fields.count; i++)
			read_field(reader->hops, (int)i, &hop_fields.fields[i], hop);
	}
	return sqlite3_reset(reader->hops) ?: SQLITE_ROW;
}

int row_reader_next(struct row_reader *reader, struct record *record)
{
	int code = sqlite3_step(reader->statement);

	if (code != SQLITE_ROW)
		return code;

	size_t count = reader->count + reader->sorting_count;
	bool is_recognised =
		reader->sorting_count && sqlite3_column_int(reader->statement, (int)count + 1);

	record_init(record, reader->type);
	for (size_t i = 0; i < (is_recognised ? reader->count : count); i++)
		read_field(reader->statement, (int)i + 1, reader->fields[i], record);
	if (is_recognised)
		record->callback.is_callback = TRUTH_TRUE;
	return reader->hops ? read_hops(reader, &record->callback) : SQLITE_ROW;
}

/* The fields are parameters 1 to N, and `key_count` more columns, in `keys`, come after them. */
static sqlite3_stmt *prepare_insert(sqlite3 *db, const char *name, const struct field_table *table,
				    const char *keys, size_t key_count)
{
	sqlite3_str *parameters = sqlite3_str_new(NULL);

	for (size_t i = 1; i < table->count + key_count; i++)
		sqlite3_str_appendall(parameters, ",?");
	return sql_prepare(db, "INSERT OR IGNORE INTO %s (%z%s) VALUES (?%z)", name,
			   column_list(table, FIELDS_ALL), keys, sqlite3_str_finish(parameters));
}

static bool insert(sqlite3_stmt *statement, const struct field_table *table, const void *base)
{
	char times[FIELD_COUNT_MAX][TIMESTAMP_LENGTH];

	for (size_t i = 0; i < table->count; i++)
		bind_field(statement, (int)i + 1, &table->fields[i], base, times[i]);
	return sql_finish(statement);
}

static sqlite3_stmt *prepare_update(sqlite3 *db)
{
	const struct field_table *table = &record_fields[RECORD_CALLBACK];
	sqlite3_str *list = sqlite3_str_new(NULL);

	for (size_t i = 0; i < table->count; i++)
		for (size_t k = 0; k < ARRAY_SIZE(stamp_columns); k++)
			if (!strcmp(table->fields[i].column, stamp_columns[k]))
				sqlite3_str_appendf(list, "%s%s = ?%d",
						    sqlite3_str_length(list) ? "," : "",
						    stamp_columns[k], (int)i + 1);
	return sql_prepare(db, "UPDATE callbacks SET %z WHERE seq = ?%d", sqlite3_str_finish(list),
			   (int)table->count + 1);
}

bool row_writer_open(struct row_writer *writer, sqlite3 *db)
{
	writer->db = db;
	for (int type = 0; type < RECORD_TYPE_COUNT; type++) {
		bool linked = type == RECORD_MARK;

		writer->inserts[type] =
			prepare_insert(db, schema_tables[type].name, &record_fields[type],
				       linked ? ",callback_seq" : "", linked);
		if (!writer->inserts[type])
			return false;
	}
	writer->insert_hop = prepare_insert(db, "hops", &hop_fields, ",callback_seq,position", 2);
	writer->update_stamps = writer->insert_hop ? prepare_update(db) : NULL;
	return writer->update_stamps &&
	       row_reader_open(&writer->marked, db, RECORD_CALLBACK,
			       FIELDS_TIMES | FIELDS_LAGS | FIELDS_RESULT, "WHERE id = ?");
}

static bool write_mark(struct row_writer *writer, const struct record *mark)
{
	const struct field_table *callbacks = &record_fields[RECORD_CALLBACK];
	const struct field_table *marks = &record_fields[RECORD_MARK];
	sqlite3_stmt *find = writer->marked.statement;
	struct record record;

	sqlite3_bind_text(find, 1, mark->mark.callback_id, -1, SQLITE_STATIC);

	bool found = row_reader_next(&writer->marked, &record) == SQLITE_ROW;
	int64_t seq = found ? sqlite3_column_int64(find, 0) : 0;

	if (sqlite3_reset(find) != SQLITE_OK)
		return false;
	if (!found || !record_fold_mark(&record.callback, &mark->mark))
		return true;
	sqlite3_bind_int64(writer->update_stamps, (int)callbacks->count + 1, seq);
	sqlite3_bind_int64(writer->inserts[RECORD_MARK], (int)marks->count + 1, seq);
	return insert(writer->update_stamps, callbacks, &record) &&
	       insert(writer->inserts[RECORD_MARK], marks, mark);
}

bool row_write(struct row_writer *writer, const struct record *record)
{
	if (record->type == RECORD_MARK)
		return write_mark(writer, record);
	if (!insert(writer->inserts[record->type], &record_fields[record->type], record))
		return false;
	if (record->type != RECORD_CALLBACK || !sqlite3_changes(writer->db))
		return true;
	sqlite3_bind_int64(writer->insert_hop, (int)hop_fields.count + 1,
			   sqlite3_last_insert_rowid(writer->db));
	for (unsigned i = 0; i < record->callback.hop_count; i++) {
		sqlite3_bind_int(writer->insert_hop, (int)hop_fields.count + 2, (int)i + 1);
		if (!insert(writer->insert_hop, &hop_fields, &record->callback.hops[i]))
			return false;
	}
	return true;
}
