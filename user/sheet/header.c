#include "sheet/header.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/*
 * A cell's rank is lower the better it fits a column. Each name has two: by itself, and with a
 * note after it, as in "Sent at (UTC)". The first two are those of the column's `header`.
 */
#define RANKS_OF_NAME 2
#define RANK_NONE INT_MAX

/* Titles are compared by their letters and digits alone, in any case. */
struct key {
	size_t length, before_note;
	char letters[SHEET_CELL_SIZE];
};

struct name {
	int column, rank;
	struct key key;
};

struct search {
	const struct sheet_column *columns;
	struct name *names;
	size_t name_count;
	struct sheet_cursor after;
	struct sheet_header next, *best;
};

static void make_key(struct key *key, const char *title)
{
	char folded[SHEET_CELL_SIZE];

	key->length = 0;
	key->before_note = SIZE_MAX;
	for (title = sheet_fold(folded, title); *title; title++)
		if (isalnum((unsigned char)*title) || (signed char)*title < 0)
			key->letters[key->length++] = (char)tolower((unsigned char)*title);
		else if ((*title == '(' || *title == '[') && key->before_note == SIZE_MAX)
			key->before_note = key->length;
}

static void add_name(struct search *search, int column, int rank, const char *text, size_t length)
{
	struct name *name = ARRAY_PUSH(search->names, search->name_count);
	char title[SHEET_CELL_SIZE];

	snprintf(title, sizeof(title), "%.*s", (int)length, text);
	name->column = column;
	name->rank = rank;
	make_key(&name->key, title);
}

static void add_names(struct search *search, int index)
{
	const struct sheet_column *column = &search->columns[index];
	const char *titles = column->titles;

	if (titles && column->header)
		add_name(search, index, 0, column->header, strlen(column->header));
	for (int rank = RANKS_OF_NAME; titles && *titles; rank += RANKS_OF_NAME) {
		size_t length = strcspn(titles, "|");

		add_name(search, index, rank, titles, length);
		titles += length + !!titles[length];
	}
}

static int rank_of(const struct key *cell, const struct name *name)
{
	size_t length = name->key.length;

	if ((length != cell->length && (length != cell->before_note || !length)) ||
	    memcmp(cell->letters, name->key.letters, length) != 0)
		return RANK_NONE;
	return name->rank + (length != cell->length);
}

static void place_cell(struct search *search, int ranks[], const char *cell, size_t index)
{
	struct sheet_header *header = &search->next;
	struct key key;

	make_key(&key, cell);
	for (size_t i = 0; i < search->name_count; i++) {
		int rank = rank_of(&key, &search->names[i]), column = search->names[i].column;
		unsigned bit = 1U << column;

		if (rank == RANK_NONE || rank > ranks[column])
			continue;
		header->tied = rank == ranks[column] ? header->tied | bit : header->tied & ~bit;
		header->by_header |= rank < RANKS_OF_NAME ? bit : 0;
		header->unmet &= ~search->columns[column].need;
		header->indexes[column] = index;
		ranks[column] = rank;
	}
}

static void place_columns(struct search *search, const struct sheet_row *row)
{
	struct sheet_header *header = &search->next;
	int ranks[SHEET_COLUMNS_MAX];

	header->count = row->count;
	header->unmet = header->tied = header->by_header = 0;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++) {
		header->unmet |= search->columns[i].need;
		header->indexes[i] = SHEET_ABSENT;
		ranks[i] = RANK_NONE;
	}
	for (size_t i = 0; i < row->count && i < SHEET_CELLS_MAX; i++)
		if (*row->cells[i])
			place_cell(search, ranks, row->cells[i], i);
}

static void keep_header(struct search *search, const struct sheet_row *row)
{
	struct sheet_header *header = search->best;
	size_t used = 0;

	*header = search->next;
	header->body = search->after;
	header->line = row->line;
	header->width = row->width;
	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		snprintf(header->titles[i], SHEET_CELL_SIZE, "%s",
			 sheet_cell(row, header->indexes[i]));
	for (size_t i = 0; i < row->count && used < sizeof(header->listing); i++)
		used += snprintf(header->listing + used, sizeof(header->listing) - used, "%s%s",
				 i ? ", " : "", sheet_cell(row, i));
}

bool sheet_is_better_header(const struct sheet_header *next, const struct sheet_header *best)
{
	int lacks = __builtin_popcount(next->unmet), best_lacks = __builtin_popcount(best->unmet);

	/* A line with one cell is likelier the file's title, even if it reads "Event ID". */
	if ((next->count > 1) != (best->count > 1))
		return next->count > 1;
	return lacks != best_lacks ? lacks < best_lacks : next->count > best->count;
}

static bool try_header(void *context, const struct sheet_row *row)
{
	struct search *search = context;

	place_columns(search, row);
	if (sheet_is_better_header(&search->next, search->best))
		keep_header(search, row);
	return search->best->unmet;
}

void sheet_find_header(const struct sheet_table *table,
		       const struct sheet_column columns[SHEET_COLUMNS_MAX], struct sheet_row *row,
		       struct sheet_header *header)
{
	struct search search = {.columns = columns, .after.table = table, .best = header};

	for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
		add_names(&search, i);
	row->line = 0;
	row->count = row->width = 0;
	place_columns(&search, row);
	keep_header(&search, row);
	sheet_scan_top(table, row, &search.after, try_header, &search);
	free(search.names);
}

bool sheet_title_zone(const char *cell, char name[SHEET_CELL_SIZE])
{
	char folded[SHEET_CELL_SIZE];
	const char *title = sheet_fold(folded, cell);
	const char *note = strpbrk(title, "([");
	size_t length = strlen(title);

	if (length > 3 && !strcasecmp(title + length - 3, "UTC"))
		return snprintf(name, SHEET_CELL_SIZE, "UTC");
	if (!note)
		return false;
	snprintf(name, SHEET_CELL_SIZE, "%.*s", (int)strcspn(note + 1, ")]"), note + 1);
	/* Names such as EST are refused, because people also write them for summer time. */
	return strpbrk(name, "/+-") || !strcasecmp(name, "UTC") || !strcasecmp(name, "GMT");
}
