#include "sheet/header.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define TITLE_LINES_MAX 200
#define SEPARATORS ",;\t|"

/* How well a title fits a column, worst first. A noted title has a note after it: "Sent at (UTC)".
 */
enum match {
	MATCH_NONE,
	MATCH_NAME_NOTED,
	MATCH_NAME,
	MATCH_HEADER_NOTED,
	MATCH_HEADER
};

/* A line that may be the header, as one of the separators splits it. */
struct candidate {
	const struct sheet_request *request;
	struct sheet_header header;
	int found; /* how many of the required columns it has */
	int twice; /* a column that two cells could be, or -1 */
	char listing[200];
};

static bool is_letter(char byte)
{
	return isalnum((unsigned char)byte) || (signed char)byte < 0;
}

/* Compares the letters and digits alone, in any case. */
static bool is_same(const char *title, size_t length, const char *name)
{
	for (const char *end = title + length;; title++, name++) {
		while (title < end && (!is_letter(*title) || !strncmp(title, "\u00a0", 2)))
			title += is_letter(*title) ? 2 : 1;
		while (*name && !is_letter(*name))
			name++;
		if (title >= end || !*name)
			return title >= end && !*name;
		if (tolower((unsigned char)*title) != tolower((unsigned char)*name))
			return false;
	}
}

static enum match match(const char *title, const struct sheet_column *column)
{
	size_t length = strlen(title), before_note = strcspn(title, "([");

	if (!length)
		return MATCH_NONE;
	if (column->header &&
	    (!strcmp(title, column->header) || is_same(title, length, column->header)))
		return MATCH_HEADER;
	if (column->header && before_note && is_same(title, before_note, column->header))
		return MATCH_HEADER_NOTED;
	if (is_same(title, length, column->name))
		return MATCH_NAME;
	return is_same(title, before_note, column->name) ? MATCH_NAME_NOTED : MATCH_NONE;
}

static void place_column(struct candidate *candidate, const struct sheet_row *row, int index)
{
	const struct sheet_column *column = &candidate->request->columns[index];
	enum match best = MATCH_NONE;
	bool tied = false;

	for (size_t i = 0; column->name && i < row->count && i < SHEET_CELLS_MAX; i++) {
		enum match quality = match(row->cells[i], column);

		if (quality < best || !quality)
			continue;
		tied = quality == best;
		best = quality;
		candidate->header.indexes[index] = i;
		memcpy(candidate->header.titles[index], row->cells[i], SHEET_CELL_SIZE);
	}
	candidate->found += best && column->required;
	if (tied)
		candidate->twice = index;
}

/* A sheet_row_sink that tries one row as the header. */
static bool try_header(void *context, const struct sheet_row *row)
{
	struct candidate *candidate = context;
	size_t used = 0;

	candidate->header.width = row->count;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		place_column(candidate, row, i);
	for (size_t i = 0; i < row->count && used < sizeof(candidate->listing); i++)
		used += snprintf(candidate->listing + used, sizeof(candidate->listing) - used,
				 "%s%s", i ? ", " : "", sheet_cell(row, i));
	return false;
}

static bool is_better(const struct candidate *next, const struct candidate *best)
{
	/* A line with one cell is likelier the file's title, even if it reads "Event ID". */
	if ((next->header.width > 1) != (best->header.width > 1))
		return next->header.width > 1;
	return next->found != best->found ? next->found > best->found
					  : next->header.width > best->header.width;
}

static bool check(const struct candidate *best)
{
	const struct sheet_request *request = best->request;
	long long line = best->header.body.line - 1;

	if (!best->header.width) {
		request->complain("%s is empty; it needs a header with %s and %s", request->path,
				  request->columns[SHEET_ID].name,
				  request->columns[SHEET_TIME].name);
		return false;
	}
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++) {
		const struct sheet_column *column = &request->columns[i];

		if (!column->required || best->header.indexes[i] != SHEET_ABSENT)
			continue;
		if (strstr(best->listing, "\ufffd")) {
			request->complain(
				"%s line %lld: no column %s, in a header that is not UTF-8; save "
				"the file as CSV UTF-8",
				request->path, line, column->header ?: column->name);
			return false;
		}
		request->complain("%s line %lld: no column %s among %s; name it with --column "
				  "%s=HEADER",
				  request->path, line, column->header ?: column->name,
				  TEXT_SAFE(best->listing), column->name);
		return false;
	}
	if (best->twice >= 0)
		request->complain("%s line %lld: two columns could be %s; rename one",
				  request->path, line, request->columns[best->twice].name);
	return best->twice < 0;
}

bool sheet_find_header(const struct sheet_request *request, const char *start, const char *end,
		       struct sheet_row *row, struct sheet_header *header)
{
	struct candidate best = {.request = request};
	int required = 0;

	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		required += request->columns[i].required;
	for (int line = 1; start < end && line <= TITLE_LINES_MAX && best.found < required;
	     line++) {
		const char *line_end = sheet_line_end(start, end);

		for (const char *separator = SEPARATORS; *separator; separator++) {
			struct candidate next = {.request = request, .twice = -1};

			next.header.body = (struct sheet_text){line_end, end, line + 1, *separator};
			for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
				next.header.indexes[i] = SHEET_ABSENT;
			sheet_split(&(struct sheet_text){start, line_end, line, *separator}, row,
				    try_header, &next);
			if (is_better(&next, &best))
				best = next;
		}
		start = line_end;
	}
	*header = best.header;
	return check(&best);
}

struct zone *sheet_title_zone(const char *title)
{
	const char *note = strpbrk(title, "([");
	char name[SHEET_CELL_SIZE];

	if (!note)
		return NULL;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(note + 1, ")]"), note + 1);
	/* Names such as EST are refused, because people also write them for summer time. */
	return strpbrk(name, "/+-") || !strcasecmp(name, "UTC") || !strcasecmp(name, "GMT")
		       ? zone_load(name)
		       : NULL;
}
