#include "export/clickhouse_table.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "record/fields.h"

#define CREATE_VIEW "CREATE VIEW IF NOT EXISTS %s AS SELECT * FROM %s_versions FINAL"

/* A row is known by these, so a resent one replaces itself. They cannot be Nullable. */
static const char *const key_columns[] = {"host", "arrived_at", "id"};

static const struct field_table *const columns = &record_fields[RECORD_CALLBACK];

struct table {
	struct courier *courier;
	const char *name;
	complaint *complain;
	const char *refusal; /* why the server refused the last statement, or NULL */
};

static bool is_key(const struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (!strcmp(field->column, key_columns[i]))
			return true;
	return false;
}

static const char *column_type(const struct field *field)
{
	switch (field->kind) {
	case FIELD_TIME:
	case FIELD_INTEGER:
		return "Int64";
	case FIELD_DECIMAL:
		return "Float64";
	case FIELD_TRUTH:
		return "UInt8";
	case FIELD_TEXT:
	case FIELD_WORD:
		break;
	}
	return "String";
}

static void print_column(FILE *out, const struct field *field)
{
	fprintf(out, is_key(field) ? "%s %s" : "%s Nullable(%s)", field->column,
		column_type(field));
}

static char *finish_text(FILE *out, char *const *text)
{
	if (fclose(out))
		memory_exhausted();
	return *text;
}

/* The caller frees the statement. */
static char *create_statement(const char *name)
{
	char *text;
	size_t length;
	FILE *out = memory_checked(open_memstream(&text, &length));

	fprintf(out, "CREATE TABLE IF NOT EXISTS %s_versions (\n", name);
	for (size_t i = 0; i < columns->count; i++) {
		fputs("    ", out);
		print_column(out, &columns->fields[i]);
		fputs(",\n", out);
	}
	fputs("    time DateTime,\n"
	      "    revision UInt8\n"
	      ") ENGINE = ReplacingMergeTree(revision)\n"
	      "PARTITION BY toYYYYMM(time)\n"
	      "ORDER BY (time, host, arrived_at, id)",
	      out);
	return finish_text(out, &text);
}

void clickhouse_table_print_schema(FILE *out, const char *name)
{
	char *create = create_statement(name);

	fprintf(out, "%s;\n" CREATE_VIEW ";\n", create, name, name);
	free(create);
}

/* The answer, or NULL. Of an optional statement, a refusal is left in table->refusal unsaid. */
__attribute__((format(printf, 3, 4))) static const char *run(struct table *table, bool is_optional,
							     const char *format, ...)
{
	va_list arguments;
	char *sql;

	va_start(arguments, format);
	int length = vasprintf(&sql, format, arguments);
	va_end(arguments);
	if (length < 0)
		memory_exhausted();

	const char *answer = is_optional
				     ? courier_offer(table->courier, sql, length, &table->refusal)
				     : courier_post(table->courier, sql, length);

	free(sql);
	return answer;
}
#define REQUIRE(table, ...) run(table, false, __VA_ARGS__)
#define OFFER(table, ...) run(table, true, __VA_ARGS__)

static const char *describe(struct table *table, const char *suffix)
{
	return OFFER(table, "DESCRIBE TABLE %s%s FORMAT TabSeparated", table->name, suffix);
}

/* A description has a line for each column, which starts with its name and a tab. */
static bool describes(const char *description, const char *column)
{
	size_t length = strlen(column);

	for (const char *at = description; (at = strstr(at, column)); at += length)
		if ((at == description || at[-1] == '\n') && at[length] == '\t')
			return true;
	return false;
}

static size_t count_absent(const char *description)
{
	size_t count = 0;

	for (size_t i = 0; i < columns->count; i++)
		count += !describes(description, columns->fields[i].column);
	return count;
}

/* The caller frees the statement. */
static char *alter_statement(const char *name, const char *description)
{
	const char *separator = "";
	char *text;
	size_t length;
	FILE *out = memory_checked(open_memstream(&text, &length));

	fprintf(out, "ALTER TABLE %s_versions", name);
	for (size_t i = 0; i < columns->count; i++) {
		if (!describes(description, columns->fields[i].column)) {
			fprintf(out, "%s ADD COLUMN ", separator);
			print_column(out, &columns->fields[i]);
			separator = ",";
		}
	}
	return finish_text(out, &text);
}

/* A table that lacks a key is some other program's, and is not to be altered. */
static bool has_keys(const char *description)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (!describes(description, key_columns[i]))
			return false;
	return true;
}

enum upgrade {
	UPGRADE_DONE,
	UPGRADE_LEFT_OUT, /* after a warning; the export can go on */
	UPGRADE_FAILED,	  /* after a complaint, or a stop */
};

static enum upgrade warn_if_refused(const struct table *table, const char *doing)
{
	if (!table->refusal)
		return UPGRADE_FAILED;
	table->complain("warning: cannot %s %s: %s; see export --schema for its columns", doing,
			table->name, TEXT_SAFE(table->refusal));
	return UPGRADE_LEFT_OUT;
}

static enum upgrade upgrade_table(struct table *table)
{
	const char *description = describe(table, "_versions");

	if (!description)
		return warn_if_refused(table, "check the table beneath");
	if (!has_keys(description))
		return UPGRADE_LEFT_OUT;
	if (!count_absent(description))
		return UPGRADE_DONE;

	char *alter = alter_statement(table->name, description);
	enum upgrade result = OFFER(table, "%s", alter) ? UPGRADE_DONE : UPGRADE_FAILED;

	if (table->refusal) {
		const char *reason = TEXT_SAFE(table->refusal);

		/* 18.16 has no IF NOT EXISTS, and refuses columns that another host just added. */
		description = describe(table, "_versions");
		result =
			description && !count_absent(description) ? UPGRADE_DONE : UPGRADE_LEFT_OUT;
		if (result == UPGRADE_LEFT_OUT)
			table->complain(
				"warning: cannot add columns to %s_versions: %s; their values "
				"are left out until an administrator runs: %s",
				table->name, reason, alter);
	}
	free(alter);
	return result;
}

/* Whether SHOW CREATE gave what CREATE_VIEW makes. Servers differ in spaces and in the database. */
static bool is_own_view(const char *definition, const char *name)
{
	static const char start[] = "CREATEVIEW", select[] = "ASSELECT*FROM";
	const char *dot = strchr(name, '.');
	char *text = memory_checked(strdup(definition)), *end = text, ending[256];

	for (const char *c = definition; *c; c++)
		if (!isspace((unsigned char)*c) && *c != '`')
			*end++ = *c;
	*end = '\0';
	snprintf(ending, sizeof(ending), "%s_versionsFINAL", dot ? dot + 1 : name);

	const char *from = strstr(text, select);
	bool is_own =
		from && !strncmp(text, start, strlen(start)) &&
		!strcmp(strchr(from, '.') ? strchr(from, '.') + 1 : from + strlen(select), ending);

	free(text);
	return is_own;
}

/* A view keeps the columns that it was created with, so it has to be made again. */
static enum upgrade upgrade_view(struct table *table)
{
	const char *description = describe(table, "");

	if (!description)
		return warn_if_refused(table, "check the view");
	if (!count_absent(description))
		return UPGRADE_DONE;

	const char *definition =
		OFFER(table, "SHOW CREATE TABLE %s FORMAT TabSeparatedRaw", table->name);

	if (!definition)
		return warn_if_refused(table, "check the view");
	if (!is_own_view(definition, table->name)) {
		table->complain(
			"warning: %s lacks some columns of %s_versions, and is left as it is "
			"because hooklag did not make it; add those that you need",
			table->name, table->name);
		return UPGRADE_LEFT_OUT;
	}
	/* If the export dies between these two, the next one finds no view and creates it. */
	if (!OFFER(table, "DROP TABLE IF EXISTS %s", table->name))
		return warn_if_refused(table, "add columns to the view");
	return REQUIRE(table, CREATE_VIEW, table->name, table->name) ? UPGRADE_DONE
								     : UPGRADE_FAILED;
}

static bool create_table(struct table *table)
{
	char *create = create_statement(table->name);
	bool created = REQUIRE(table, "%s", create);

	free(create);
	return created;
}

bool clickhouse_table_prepare(struct courier *courier, const char *name, complaint *complain)
{
	struct table table = {.courier = courier, .name = name, .complain = complain};
	/* Asking first lets an account that may only insert use a table that is already there. */
	const char *answer = REQUIRE(&table, "EXISTS TABLE %s FORMAT TabSeparated", name);
	bool has_view = answer && *answer == '1';

	if (!answer || (!has_view && !create_table(&table)))
		return false;

	enum upgrade result = upgrade_table(&table);

	if (result != UPGRADE_FAILED && !has_view)
		return REQUIRE(&table, CREATE_VIEW, name, name);
	if (result == UPGRADE_DONE)
		result = upgrade_view(&table);
	return result != UPGRADE_FAILED;
}
