#include "export/csv.h"

#include <string.h>

#include "base/array.h"

void csv_print_text(FILE *out, const char *text)
{
	if (!text || !*text)
		return;

	/* Some spreadsheets skip spaces before a formula, or split cells at a semicolon or tab. */
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@\t\r\n", first);
	bool quoted = formula || strpbrk(text, ",;\"\t\r\n");

	fputs(formula ? "\"'" : quoted ? "\"" : "", out);
	for (; *text; text++) {
		unsigned char byte = *text;

		if ((byte < ' ' && !strchr("\t\r\n", byte)) || byte == 0x7f)
			fprintf(out, "\\x%02x", byte);
		else if (byte == 0xc2 &&
			 (text[1] & 0xe0) == 0x80) /* U+0080 to U+009F are controls too */
			fprintf(out, "\\x%02x", (unsigned char)*++text);
		else if (byte == '"')
			fputs("\"\"", out);
		else
			putc_unlocked(byte, out);
	}
	if (quoted)
		putc_unlocked('"', out);
}

/*
 * A new field goes last in its group, which is in the middle of a row. Sheets and scripts count
 * columns, so here it follows what was the last column when it was added.
 */
static const struct {
	const char *column, *after;
} moved_columns[] = {{"ms_download", "attempt_sent_at"}};

static bool is_moved(const struct field *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(moved_columns); i++)
		if (!strcmp(field->column, moved_columns[i].column))
			return true;
	return false;
}

static void add_column(struct csv_columns *columns, const char *column)
{
	const struct field *field = record_fields[RECORD_CALLBACK].fields;

	while (strcmp(field->column, column) != 0)
		field++;
	columns->fields[columns->count++] = field;
}

void csv_lay_out(struct csv_columns *columns)
{
	const struct field_table *table = &record_fields[RECORD_CALLBACK];

	columns->count = 0;
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		if (!is_moved(field))
			columns->fields[columns->count++] = field;
		for (size_t i = 0; i < ARRAY_SIZE(moved_columns); i++)
			if (!strcmp(field->column, moved_columns[i].after))
				add_column(columns, moved_columns[i].column);
	}
}

void csv_print_header(FILE *out, const struct csv_columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		fprintf(out, "%s%c", columns->fields[i]->column,
			i + 1 < columns->count ? ',' : '\n');
}

void csv_print_record(FILE *out, const struct csv_columns *columns, const struct record *record)
{
	for (size_t i = 0; i < columns->count; i++) {
		char buffer[FIELD_FORMAT_SIZE];
		const char *text = field_format(columns->fields[i], record, buffer);

		if (columns->fields[i]->kind == FIELD_TEXT)
			csv_print_text(out, text);
		else if (text)
			fputs_unlocked(text, out);
		putc_unlocked(i + 1 < columns->count ? ',' : '\n', out);
	}
}
