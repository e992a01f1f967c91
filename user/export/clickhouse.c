/* Callbacks as rows of ClickHouse. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "export/clickhouse_table.h"
#include "export/export.h"
#include "record/fields.h"

/* ClickHouse answers 500 to bad data and to overload alike. These codes mean a passing trouble. */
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

static bool prepare_table(struct export *export)
{
	return clickhouse_table_prepare(export->courier, export->options->table,
					export->options->courier.complain);
}

static void begin_insert(struct export *export)
{
	fprintf(export->batch, "INSERT INTO %s_versions FORMAT JSONEachRow\n",
		export->options->table);
}

static void add_column(struct json *row, const struct field *field, const struct record *record)
{
	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_WORD:
		json_text(row, field->column, field_text(field, record));
		break;
	case FIELD_TIME:
	case FIELD_INTEGER:
		json_integer(row, field->column, field_number(field, record));
		break;
	case FIELD_DECIMAL:
		json_ms(row, field->column, field_number(field, record));
		break;
	case FIELD_TRUTH:
		json_integer(row, field->column, field_is_true(field, record));
		break;
	}
}

static void add_row(struct export *export, const struct record *record, unsigned marks)
{
	const struct field_table *fields = &record_fields[RECORD_CALLBACK];
	const struct callback *callback = &record->callback;
	/* Marks only fill these in, so the fullest version of a row is its latest. */
	int revision = (callback->received_at != NUMBER_NULL) +
		       (callback->handled_at != NUMBER_NULL) +
		       (callback->visible_at != NUMBER_NULL);
	struct json *row = json_open(export->batch);
	char seconds[NUMBER_LENGTH_MAX];

	(void)marks;
	/* ClickHouse reads a DateTime as a Unix time only if it has ten digits. */
	snprintf(seconds, sizeof(seconds), "%010lld",
		 callback->arrived_at > 0 ? (long long)(callback->arrived_at / SECOND_US) : 0);
	json_object(row, NULL);
	json_text(row, "time", seconds);
	json_integer(row, "revision", revision);
	for (size_t i = 0; i < fields->count; i++)
		if (!field_is_null(&fields->fields[i], record))
			add_column(row, &fields->fields[i], record);
	json_close(row);
}

static const struct courier_protocol protocol = {
	.content_type = "Content-Type: text/plain; charset=utf-8",
	.worth_retrying = worth_retrying,
	/* The table may lack columns that this account is not allowed to add. */
	.query = "input_format_skip_unknown_fields=1",
};

const struct export_format export_clickhouse = {
	.name = "clickhouse",
	.protocol = &protocol,
	.batch_callbacks = 5000,
	.prepare = prepare_table,
	.begin_batch = begin_insert,
	.add = add_row,
};
