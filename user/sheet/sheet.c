#include "sheet/sheet.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "sheet/header.h"

#define BYTES_MAX (1L << 30)
#define WARNINGS_MAX 5
#define PROGRESS_ROWS 4096

struct sheet {
	const struct sheet_request *request;
	struct sheet_header header;
	struct zone *zones[SHEET_COLUMNS_MAX]; /* those that the titles name */
	enum date_order order;
	int64_t resolution_us, rows, skipped;
	struct progress progress;
	int64_t last_line;
	sheet_sink *sink;
	void *context;
	struct sheet_row row;
};

static bool is_empty(const char *cell)
{
	static const char *const blanks[] = {"",    "-",   "--", "null", "none", "nan",
					     "nat", "n/a", "na", "#n/a", "\\n",	 "0"};

	for (size_t i = 0; strlen(cell) < 5 && i < ARRAY_SIZE(blanks); i++)
		if (!strcasecmp(cell, blanks[i]))
			return true;
	return false;
}

static const char *cell_of(const struct sheet *sheet, const struct sheet_row *row, int column)
{
	return sheet_cell(row, sheet->header.indexes[column]);
}

static enum timestamp_result read_time(const struct sheet *sheet, const char *cell, int column,
				       struct timestamp_reading *reading)
{
	*reading = (struct timestamp_reading){.zone = sheet->zones[column] ?: sheet->request->zone,
					      .order = sheet->order};
	return timestamp_read(cell, strlen(cell), reading);
}

/* Looks for a date such as 25/12/2026, which shows how to read every 01/02/2026 in the file. */
static bool find_order(void *context, const struct sheet_row *row)
{
	struct sheet *sheet = context;

	for (int i = 0; i < SHEET_COLUMNS_MAX && !sheet->order; i++) {
		const char *cell = cell_of(sheet, row, i);
		struct timestamp_reading reading;

		if (sheet->request->columns[i].is_time && strspn(cell, "0123456789") < 4) {
			read_time(sheet, cell, i, &reading);
			sheet->order = reading.proven_order;
		}
	}
	return !sheet->order;
}

static bool refuse(struct sheet *sheet, const struct sheet_row *row, int column, const char *reason)
{
	progress_clear(&sheet->progress);
	sheet->request->complain("%s line %lld: %s '%s' %s", sheet->request->path,
				 (long long)row->line, sheet->request->columns[column].name,
				 TEXT_SAFE(cell_of(sheet, row, column)), reason);
	return false;
}

static bool take_time(struct sheet *sheet, const struct sheet_row *row, int column, int64_t *at)
{
	static const char *const reasons[] = {
		[TIMESTAMP_INVALID] = "is not a time; write it like 2026-03-01 09:30:00+08:00",
		[TIMESTAMP_NO_ZONE] = "names no time zone; give it, as in --zone Asia/Manila",
		[TIMESTAMP_AMBIGUOUS] = "is an ambiguous date; give --date-order dmy or mdy",
		[TIMESTAMP_REPEATED] =
			"is ambiguous: the zone's clocks changed then; add its offset",
		[TIMESTAMP_ROUNDED] = "was rounded by a spreadsheet; use the original export",
	};
	ARRAY_COVERS(reasons, TIMESTAMP_RESULT_COUNT);
	struct timestamp_reading reading;
	enum timestamp_result result =
		read_time(sheet, cell_of(sheet, row, column), column, &reading);

	if (result != TIMESTAMP_OK && reading.proven_order && reading.proven_order != sheet->order)
		return refuse(sheet, row, column,
			      "has day and month the other way round from the other dates, or from "
			      "--date-order; use the original export");
	if (result != TIMESTAMP_OK)
		return refuse(sheet, row, column, reasons[result]);
	if (reading.resolution_us > MINUTE_US && sheet->request->columns[column].required)
		return refuse(sheet, row, column, "has no time of day; export it with seconds");
	if (column == SHEET_TIME && reading.resolution_us < sheet->resolution_us)
		sheet->resolution_us = reading.resolution_us;
	*at = reading.at;
	return true;
}

static bool skip(struct sheet *sheet, const struct sheet_row *row, int column)
{
	const struct sheet_request *request = sheet->request;

	progress_clear(&sheet->progress);
	if (sheet->skipped++ < WARNINGS_MAX)
		request->complain("warning: %s line %lld has no %s, and is skipped", request->path,
				  (long long)row->line, request->columns[column].name);
	return true;
}

/* A row that is not data: a comment, a total, or the header again where pages were joined. */
static bool is_not_data(const struct sheet *sheet, const struct sheet_row *row)
{
	const char *first = sheet_cell(row, 0), *time = cell_of(sheet, row, SHEET_TIME);
	struct timestamp_reading reading;

	if (!strcmp(time, sheet->header.titles[SHEET_TIME]))
		return true;
	return (*first == '#' || strcasestr(first, "total")) &&
	       read_time(sheet, time, SHEET_TIME, &reading) == TIMESTAMP_INVALID;
}

/* A spreadsheet saves a long id as a rounded number, such as 4.2E+27. */
static bool is_rounded(const char *id)
{
	size_t digits = strspn(id, "0123456789.,");

	return digits && tolower((unsigned char)id[digits]) == 'e' && id[digits + 1] == '+';
}

static bool take_row(void *context, const struct sheet_row *row)
{
	struct sheet *sheet = context;
	const struct sheet_request *request = sheet->request;
	struct sheet_values values = {.line = row->line};

	if (++sheet->rows % PROGRESS_ROWS == 0)
		progress_update(&sheet->progress, (double)row->line / (double)sheet->last_line);
	if (is_not_data(sheet, row))
		return true;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++) {
		values.texts[i] = cell_of(sheet, row, i);
		values.times[i] = NUMBER_NULL;
	}
	if (!*values.texts[SHEET_ID])
		return skip(sheet, row, SHEET_ID);
	if (is_empty(values.texts[SHEET_TIME]) && !request->keeps_rows_without_time)
		return skip(sheet, row, SHEET_TIME);
	if (row->count > sheet->header.width) {
		request->complain(
			"%s line %lld has %zu cells, and the header %zu; put quotes around "
			"a cell that holds the separator",
			request->path, (long long)row->line, row->count, sheet->header.width);
		return false;
	}
	if (is_rounded(values.texts[SHEET_ID]))
		return refuse(sheet, row, SHEET_ID,
			      "was rounded by a spreadsheet; use the original export");
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		if (request->columns[i].is_time && !is_empty(values.texts[i]) &&
		    !take_time(sheet, row, i, &values.times[i]))
			return false;
	sheet->sink(sheet->context, &values);
	return true;
}

static bool read_text(struct sheet *sheet, const char *start, const char *end)
{
	const struct sheet_request *request = sheet->request;

	if (!strncmp(start, "\ufeff", 3))
		start += 3;
	if (!sheet_find_header(request, start, end, &sheet->row, &sheet->header))
		return false;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		if (request->columns[i].is_time)
			sheet->zones[i] = sheet_title_zone(sheet->header.titles[i]);
	for (; start < end; start = sheet_line_end(start, end))
		sheet->last_line++;
	sheet_split(&sheet->header.body, &sheet->row, find_order, sheet);

	enum sheet_split result = sheet_split(&sheet->header.body, &sheet->row, take_row, sheet);

	progress_clear(&sheet->progress);
	if (result == SHEET_SPLIT_OPEN_QUOTE)
		request->complain("%s line %lld: a quote is never closed; export the file again",
				  request->path, (long long)sheet->row.line);
	if (result == SHEET_SPLIT_DONE && sheet->skipped > WARNINGS_MAX)
		request->complain("warning: %lld rows of %s were skipped in all",
				  (long long)sheet->skipped, request->path);
	return result == SHEET_SPLIT_DONE;
}

/* The whole file and a NUL, for the caller to free; or NULL after a complaint. */
static char *load(const struct sheet_request *request, size_t *length)
{
	FILE *file = strcmp(request->path, "-") != 0 ? fopen(request->path, "re") : stdin;
	char *text = NULL, buffer[1 << 16];
	FILE *copy = file ? open_memstream(&text, length) : NULL;
	bool is_text = true, good = copy;
	long total = 0;

	for (size_t size; good && is_text && total <= BYTES_MAX &&
			  (size = fread(buffer, 1, sizeof(buffer), file));
	     total += (long)size) {
		is_text = !memchr(buffer, 0, size);
		good = fwrite(buffer, 1, size, copy) == size;
	}
	good = good && !ferror(file);
	if (!good)
		request->complain("cannot read %s: %s; check the path", request->path,
				  strerror(errno));
	else if (!is_text)
		request->complain(
			"%s is not UTF-8 text (a workbook, or UTF-16?); save it as CSV UTF-8",
			request->path);
	else if (total > BYTES_MAX)
		request->complain("%s is over 1 GiB; export a shorter period", request->path);
	if (copy)
		fclose(copy);
	if (file && file != stdin)
		fclose(file);
	if (good && is_text && total <= BYTES_MAX)
		return text;
	free(text);
	return NULL;
}

bool sheet_read(const struct sheet_request *request, sheet_sink *sink, void *context,
		int64_t *resolution_us)
{
	struct sheet *sheet = memory_checked(calloc(1, sizeof(*sheet)));
	size_t length;

	sheet->request = request;
	sheet->order = request->order;
	sheet->resolution_us = INT64_MAX;
	sheet->sink = sink;
	sheet->context = context;
	progress_begin(&sheet->progress, "reading the export");

	char *text = load(request, &length);
	bool good = text && read_text(sheet, text, text + length);

	*resolution_us = sheet->resolution_us == INT64_MAX ? 1 : sheet->resolution_us;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		zone_free(sheet->zones[i]);
	free(text);
	free(sheet);
	return good;
}
