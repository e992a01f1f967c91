/* Callbacks as rows of ClickHouse, in SQL that 18.16 takes: no DateTime64, Bool or TTL. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "export/export.h"
#include "record/fields.h"
#include "record/json.h"

/* A row is known by these, so a resent one replaces itself. They cannot be Nullable. */
static const char *const key_columns[] = {"host", "arrived_at", "id"};

static const char *const column_types[] = {
	[FIELD_TEXT] = "String",     [FIELD_TIME] = "Int64",  [FIELD_INTEGER] = "Int64",
	[FIELD_DECIMAL] = "Float64", [FIELD_WORD] = "String", [FIELD_TRUTH] = "UInt8",
};

/* ClickHouse answers 500 to bad data and to overload alike. These codes pass by themselves. */
static const long passing_codes[] = {
	159, /* TIMEOUT_EXCEEDED */
	202, /* TOO_MANY_SIMULTANEOUS_QUERIES */
	203, /* NO_FREE_CONNECTION */
	209, /* SOCKET_TIMEOUT */
	210, /* NETWORK_ERROR */
	225, /* NO_ZOOKEEPER */
	236, /* ABORTED */
	241, /* MEMORY_LIMIT_EXCEEDED */
	242, /* TABLE_IS_READ_ONLY */
	243, /* NOT_ENOUGH_SPACE */
	252, /* TOO_MANY_PARTS */
	319, /* UNKNOWN_STATUS_OF_INSERT */
	394, /* QUERY_WAS_CANCELLED */
	999, /* KEEPER_EXCEPTION */
};

static bool worth_retrying(long status, const char *answer)
{
	static const char prefix[] = "Code: ";

	if (strncmp(answer, prefix, strlen(prefix)) != 0)
		return status == 429 || (status >= 502 && status <= 504);

	long code = strtol(answer + strlen(prefix), NULL, 10);

	for (size_t i = 0; i < ARRAY_SIZE(passing_codes); i++)
		if (code == passing_codes[i])
			return true;
	return false;
}

static bool is_key(const struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (!strcmp(field->column, key_columns[i]))
			return true;
	return false;
}

static void print_table(FILE *out, const char *table)
{
	const struct field_table *fields = &record_fields[RECORD_CALLBACK];

	fprintf(out, "CREATE TABLE IF NOT EXISTS %s_versions (\n", table);
	for (const struct field *field = fields->fields; field < fields->fields + fields->count;
	     field++)
		fprintf(out, is_key(field) ? "    %s %s,\n" : "    %s Nullable(%s),\n",
			field->column, column_types[field->kind]);
	fputs("    time DateTime,\n"
	      "    revision UInt8\n"
	      ") ENGINE = ReplacingMergeTree(revision)\n"
	      "PARTITION BY toYYYYMM(time)\n"
	      "ORDER BY (time, host, arrived_at, id)",
	      out);
}

static void print_view(FILE *out, const char *table)
{
	fprintf(out, "CREATE VIEW IF NOT EXISTS %s AS SELECT * FROM %s_versions FINAL", table,
		table);
}

void clickhouse_print_schema(FILE *out, const char *table)
{
	print_table(out, table);
	fputs(";\n", out);
	print_view(out, table);
	fputs(";\n", out);
}

static void print_question(FILE *out, const char *table)
{
	fprintf(out, "EXISTS TABLE %s FORMAT TabSeparated", table);
}

static const char *ask(struct export *export, void (*print)(FILE *out, const char *table))
{
	print(export->batch, export->options->table);
	fflush(export->batch);

	const char *answer = courier_post(export->courier, export->text, export->length);

	rewind(export->batch);
	return answer;
}

/* It asks first, so that an account that may only insert is enough once the table is there. */
static bool create_missing(struct export *export)
{
	const char *exists = ask(export, print_question);

	if (!exists)
		return false;
	return *exists == '1' || (ask(export, print_table) && ask(export, print_view));
}

static void begin_insert(struct export *export)
{
	fprintf(export->batch, "INSERT INTO %s_versions FORMAT JSONEachRow\n",
		export->options->table);
}

static void print_column(FILE *out, const struct field *field, const struct record *record)
{
	char buffer[FIELD_FORMAT_SIZE];
	const char *value = field_format(field, record, buffer);

	if (!value)
		return;
	fprintf(out, ",\"%s\":", field->column);
	if (field->kind == FIELD_TEXT || field->kind == FIELD_WORD)
		json_print_text(out, value);
	else if (field->kind == FIELD_TIME)
		json_print_integer(out, field_number(field, record));
	else if (field->kind == FIELD_TRUTH)
		putc(field_number(field, record) == TRUTH_TRUE ? '1' : '0', out);
	else
		fputs(value, out);
}

static void add_row(struct export *export, const struct record *record, unsigned marks)
{
	const struct field_table *fields = &record_fields[RECORD_CALLBACK];
	const struct callback *callback = &record->callback;
	/* Marks only fill these in, so the fullest version of a row is its latest. */
	int revision = (callback->received_at != NUMBER_NULL) +
		       (callback->handled_at != NUMBER_NULL) +
		       (callback->visible_at != NUMBER_NULL);

	(void)marks;
	fprintf(export->batch, "{\"time\":\"%010lld\",\"revision\":%d",
		callback->arrived_at > 0 ? (long long)callback->arrived_at / 1000000 : 0, revision);
	for (size_t i = 0; i < fields->count; i++)
		print_column(export->batch, &fields->fields[i], record);
	fputs("}\n", export->batch);
}

static const struct courier_protocol protocol = {
	.content_type = "Content-Type: text/plain; charset=utf-8",
	.worth_retrying = worth_retrying,
	/* A later release may send columns that an older table lacks. */
	.query = "input_format_skip_unknown_fields=1",
};

const struct export_format export_clickhouse = {
	.name = "clickhouse",
	.protocol = &protocol,
	.batch_callbacks = 5000,
	.prepare = create_missing,
	.begin_batch = begin_insert,
	.add = add_row,
};
