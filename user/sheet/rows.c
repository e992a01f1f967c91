#include "sheet/rows.h"

#include <csv.h>
#include <string.h>

#include "base/array.h"
#include "base/utf8.h"

struct splitter {
	struct sheet_row *row;
	size_t cell;
	bool in_row, stopped;
	sheet_row_sink *sink;
	void *context;
};

const char *sheet_line_end(const char *start, const char *end)
{
	while (start < end && *start != '\n' && *start != '\r')
		start++;
	if (end - start >= 2 && !memcmp(start, "\r\n", 2))
		return start + 2;
	return start < end ? start + 1 : end;
}

const char *sheet_cell(const struct sheet_row *row, size_t index)
{
	return index < row->count && index < SHEET_CELLS_MAX ? row->cells[index] : "";
}

/* The size of the space, no-break space, zero-width space or BOM at one end of the text, or 0. */
static size_t padding(const char *text, size_t length, bool at_end)
{
	static const char *const pads[] = {" ", "\t", "\r", "\n", "\u00a0", "\u200b", "\ufeff"};

	if (!length || (signed char)text[at_end ? length - 1 : 0] > ' ')
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(pads); i++) {
		size_t size = strlen(pads[i]);

		if (size <= length && !memcmp(text + (at_end ? length - size : 0), pads[i], size))
			return size;
	}
	return 0;
}

static void on_cell(void *bytes, size_t length, void *context)
{
	struct splitter *splitter = context;
	const char *text = bytes;

	for (size_t size; (size = padding(text, length, false)); length -= size)
		text += size;
	for (size_t size; (size = padding(text, length, true));)
		length -= size;
	/* Exports write ="0123", '0123 or `0123 to keep a spreadsheet from seeing a number. */
	if (length > 3 && !memcmp(text, "=\"", 2) && text[length - 1] == '"') {
		text += 2;
		length -= 3;
	} else if (length > 1 && (*text == '\'' || *text == '`')) {
		length -= 1 + (length > 2 && text[length - 1] == *text);
		text++;
	}
	if (splitter->cell < SHEET_CELLS_MAX)
		utf8_copy(splitter->row->cells[splitter->cell], SHEET_CELL_SIZE, text, length);
	splitter->cell++;
	if (length)
		splitter->row->count = splitter->cell;
}

static void on_row(int terminator, void *context)
{
	struct splitter *splitter = context;

	(void)terminator;
	if (splitter->row->count && !splitter->stopped)
		splitter->stopped = !splitter->sink(splitter->context, splitter->row);
	splitter->row->count = splitter->cell = 0;
	splitter->in_row = false;
}

enum sheet_split sheet_split(const struct sheet_text *text, struct sheet_row *row,
			     sheet_row_sink *sink, void *context)
{
	struct splitter splitter = {.row = row, .sink = sink, .context = context};
	struct csv_parser parser;
	int64_t line = text->line;

	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, text->separator);
	csv_set_blk_size(&parser,
			 1 << 20); /* libcsv grows a cell's buffer by this, not by doubling */
	row->count = 0;
	for (const char *start = text->start, *end; start < text->end && !splitter.stopped;
	     start = end, line++) {
		end = sheet_line_end(start, text->end);
		if (!splitter.in_row)
			row->line = line;
		splitter.in_row = true;
		csv_parse(&parser, start, end - start, on_cell, on_row, &splitter);
	}
	/* This ends a last line that has no newline, unless it is inside quotes. */
	if (!splitter.stopped && splitter.in_row)
		csv_parse(&parser, "\n", 1, on_cell, on_row, &splitter);
	csv_free(&parser);
	if (splitter.stopped)
		return SHEET_SPLIT_STOPPED;
	return splitter.in_row ? SHEET_SPLIT_OPEN_QUOTE : SHEET_SPLIT_DONE;
}
