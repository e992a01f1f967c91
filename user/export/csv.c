#include "export/csv.h"

#include <string.h>

#include "record/fields.h"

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

void csv_print_header(FILE *out, enum record_type type)
{
	const struct field_table *table = &record_fields[type];

	for (size_t i = 0; i < table->count; i++)
		fprintf(out, "%s%c", table->fields[i].column, i + 1 < table->count ? ',' : '\n');
}

void csv_print_record(FILE *out, const struct record *record)
{
	const struct field_table *table = &record_fields[record->type];

	for (size_t i = 0; i < table->count; i++) {
		char buffer[FIELD_FORMAT_SIZE];
		const char *text = field_format(&table->fields[i], record, buffer);

		if (table->fields[i].kind == FIELD_TEXT)
			csv_print_text(out, text);
		else if (text)
			fputs_unlocked(text, out);
		putc_unlocked(i + 1 < table->count ? ',' : '\n', out);
	}
}
