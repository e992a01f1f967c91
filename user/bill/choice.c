#include "bill/choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "sheet/file.h"

/* A needed column's bit is that of its use. Those of which any will do share the first id's. */
#define NEED(use) (1U << (use))
#define FORM_ROWS 1000
#define HINT_SIZE 256

_Static_assert(USE_COUNT <= SHEET_COLUMNS_MAX, "each use is a column of the sheet");

struct chooser {
	const struct bill_options *options;
	bool is_orders;
	struct sheet_file *file;
	struct sheet_header header; /* the last that was looked for */
	struct sheet_row row;
};

/* Which name of --column can give this column another title; or -1. */
static int name_of(const struct bill_layout *layout, enum column_use use)
{
	const char *titles = layout->columns[use].titles;

	/* A shop may keep its order number in any column of a gateway's. */
	if (layout->title)
		return titles && use == USE_ORDER_ID ? BILL_ORDER_ID : -1;
	for (int i = 0; titles && i < BILL_COLUMN_COUNT; i++)
		if (!strcmp(titles, bill_column_names[i]))
			return i;
	return -1;
}

const char *bill_column_label(const struct bill_layout *layout, const struct sheet_header *header,
			      enum column_use use)
{
	int name = name_of(layout, use);

	return name >= 0 ? bill_column_names[name] : header->titles[use];
}

static struct sheet_column wanted(const struct chooser *chooser, const struct bill_layout *layout,
				  enum column_use use)
{
	const struct bill_options *options = chooser->options;
	const struct layout_column *column = &layout->columns[use];
	int name = name_of(layout, use);
	const char *header = name >= 0 ? options->headers[name] : NULL;

	if (name == BILL_EVENT_ID && chooser->is_orders && options->orders_id_header)
		header = options->orders_id_header;
	/* A column that the user has named is needed, but an id may be named for the other file. */
	if (column->need == NEED_THIS || (header && use >= USE_TIME))
		return (struct sheet_column){column->titles, header, NEED(use)};
	return (struct sheet_column){column->titles, header, column->need ? NEED(USE_EVENT_ID) : 0};
}

struct form_check {
	size_t index;
	const char *title, *forms;
	int rows, ids, fitting;
};

static bool check_form(void *context, const struct sheet_row *row)
{
	struct form_check *check = context;
	const char *id = sheet_cell(row, check->index);

	/* A row of one cell is a note, and a header that is repeated is no row. */
	if (*id && row->count > 1 && strcmp(id, check->title) != 0) {
		check->ids++;
		check->fitting += bill_is_listed(id, check->forms);
	}
	return !check->fitting && ++check->rows < FORM_ROWS;
}

/* Leaves the table's likeliest header in the chooser. False if its ids are not the layout's. */
static bool find_header(struct chooser *chooser, const struct bill_layout *layout,
			const struct sheet_table *table)
{
	struct sheet_column columns[SHEET_COLUMNS_MAX] = {0};
	struct sheet_header *header = &chooser->header;

	for (int use = 0; use < USE_COUNT; use++)
		columns[use] = wanted(chooser, layout, use);
	sheet_find_header(table, columns, &chooser->row, header);
	for (int use = 0; use < USE_TIME; use++) {
		const struct layout_column *column = &layout->columns[use];
		struct form_check check = {.index = header->indexes[use],
					   .title = header->titles[use],
					   .forms = column->forms};

		if (!column->need || !column->forms)
			continue;
		if (check.index == SHEET_ABSENT)
			return false;
		sheet_scan(&header->body, &chooser->row, check_form, &check);
		return check.fitting || !check.ids;
	}
	return true;
}

static bool fits(struct chooser *chooser, const struct bill_layout *layout,
		 const struct sheet_table *table)
{
	return (layout->clock == BILL_CLOCK_ORDER) == chooser->is_orders &&
	       find_header(chooser, layout, table) && !chooser->header.unmet;
}

static bool try_layout(struct chooser *chooser, const struct bill_layout *layout,
		       const struct sheet_file *file, struct bill_choice *choice)
{
	for (size_t i = 0; i < file->table_count; i++)
		if (fits(chooser, layout, &file->tables[i]))
			*ARRAY_PUSH(choice->headers, choice->header_count) = chooser->header;
	choice->layout = layout;
	return choice->header_count;
}

static bool try_encodings(struct chooser *chooser, struct bill_choice *choice)
{
	for (size_t i = 0; !chooser->is_orders && i < bill_layout_count; i++) {
		const struct bill_layout *layout = &bill_layouts[i];
		struct sheet_file *decoded =
			layout->is_gb18030 ? sheet_decode_gb18030(chooser->file) : NULL;

		if (decoded && try_layout(chooser, layout, decoded, choice)) {
			sheet_close(chooser->file);
			chooser->file = decoded;
			return true;
		}
		sheet_close(decoded);
	}
	return false;
}

static bool try_layouts(struct chooser *chooser, struct bill_choice *choice)
{
	const char *const *headers = chooser->options->headers;

	/* Whoever names the column of times wants that column, whatever the file's layout. */
	for (size_t i = 0;
	     (headers[BILL_SENT_AT] || headers[BILL_PAID_AT]) && i < bill_layout_count; i++)
		if (!bill_layouts[i].title &&
		    try_layout(chooser, &bill_layouts[i], chooser->file, choice))
			return true;
	for (size_t i = 0; i < bill_layout_count; i++)
		if (try_layout(chooser, &bill_layouts[i], chooser->file, choice))
			return true;
	return try_encodings(chooser, choice);
}

/* Names the column that keeps a gateway's file from having its layout, if there is just one. */
static const char *hint_of(struct chooser *chooser, const struct sheet_table *table,
			   char out[HINT_SIZE])
{
	const struct sheet_header *header = &chooser->header;

	for (size_t i = 0; !chooser->is_orders && i < bill_layout_count; i++) {
		const struct bill_layout *layout = &bill_layouts[i];

		if (!*layout->providers || !find_header(chooser, layout, table) ||
		    __builtin_popcount(header->unmet) != 1)
			continue;

		const char *titles = layout->columns[__builtin_ctz(header->unmet)].titles;

		snprintf(out, HINT_SIZE, ". If this is %s, export it with the column %.*s",
			 layout->title, (int)strcspn(titles, "|"), titles);
		return out;
	}
	return "";
}

static void refuse_header(struct chooser *chooser, const struct bill_layout *layout,
			  const struct sheet_header *header)
{
	enum column_use use = __builtin_ctz(header->unmet);
	const char *name = use ? layout->columns[use].titles : "event_id";
	const char *title = wanted(chooser, layout, use).header ?: name;
	const char *place = SHEET_PLACE(header->body.table, header->line);
	complaint *complain = chooser->options->complain;
	const char *others = "";

	if (use == USE_EVENT_ID)
		others = ", or that of a payment_id or an order_id";
	else if (!strcmp(title, "sent_at"))
		others = ", or that of paid_at if the times are of payments";
	if (!header->count)
		complain("%s is empty; it needs a header with an id and %s", chooser->file->path,
			 layout->columns[USE_TIME].titles);
	else if (strstr(header->listing, "\ufffd"))
		complain(
			"%s: no column %s, in a header that is not UTF-8; save the file as CSV UTF-8",
			place, title);
	else
		complain("%s: no column %s among %s; name it with --column %s=HEADER%s%s", place,
			 title, TEXT_SAFE(header->listing), name, others,
			 hint_of(chooser, header->body.table, (char[HINT_SIZE]){0}));
}

/* A JSON list's outer objects may be pages, which have as many keys as a row, and fewer rows. */
static bool is_nearer(const struct sheet_header *next, const struct sheet_header *best)
{
	const struct sheet_table *table = next->body.table, *best_table = best->body.table;

	if (next->count > 1 && table->row_count != best_table->row_count &&
	    __builtin_popcount(next->unmet) == __builtin_popcount(best->unmet))
		return table->row_count > best_table->row_count;
	return sheet_is_better_header(next, best);
}

/* Says what the general layout that comes nearest is missing. */
static void refuse(struct chooser *chooser)
{
	const struct bill_layout *nearest = NULL;
	struct sheet_header best;

	for (const struct bill_layout *layout = bill_layouts;
	     layout < bill_layouts + bill_layout_count; layout++) {
		if (layout->title || (layout->clock == BILL_CLOCK_ORDER) != chooser->is_orders)
			continue;
		for (size_t i = 0; i < chooser->file->table_count; i++) {
			find_header(chooser, layout, &chooser->file->tables[i]);
			if (nearest && !is_nearer(&chooser->header, &best))
				continue;
			nearest = layout;
			best = chooser->header;
		}
	}
	if (nearest)
		refuse_header(chooser, nearest, &best);
}

/* Only a row's first id is essential, so a later one that is in doubt is left out. */
static bool settle_header(struct bill_choice *choice, struct sheet_header *header)
{
	const struct sheet_table *table = header->body.table;
	size_t first_id = SHEET_ABSENT;

	if (table->bad_line) {
		table->file->complain("%s is not GB18030, as %s is; download it again",
				      SHEET_PLACE(table, table->bad_line), choice->layout->title);
		return false;
	}
	for (int use = 0; use < USE_COUNT; use++) {
		bool is_tied = header->tied & 1U << use;
		int name = name_of(choice->layout, use);

		if (use < USE_TIME && first_id == SHEET_ABSENT) {
			first_id = header->indexes[use];
		} else if (use < USE_TIME && (is_tied || header->indexes[use] == first_id)) {
			header->indexes[use] = SHEET_ABSENT;
			is_tied = false;
		}
		if (is_tied) {
			table->file->complain(
				"%s: two columns could be %s; rename one",
				SHEET_PLACE(table, header->line),
				TEXT_SAFE(bill_column_label(choice->layout, header, use)));
			return false;
		}
		if (name >= 0 && header->by_header & 1U << use)
			choice->mapped |= 1U << name;
	}
	return true;
}

static bool is_chosen(const struct bill_choice *choice, const struct sheet_table *table)
{
	for (size_t i = 0; i < choice->header_count; i++)
		if (choice->headers[i].body.table == table)
			return true;
	return false;
}

/* Warns of a table that is passed over, and of a known layout that --column has overruled. */
static void warn_of_other_layouts(struct chooser *chooser, const struct bill_choice *choice)
{
	complaint *complain = chooser->options->complain;

	for (size_t i = 0; i < chooser->file->table_count; i++) {
		const struct sheet_table *table = &chooser->file->tables[i];
		bool is_read = is_chosen(choice, table);

		if (is_read && (choice->layout->title || !choice->mapped))
			continue;
		for (const struct bill_layout *layout = bill_layouts;
		     layout < bill_layouts + bill_layout_count; layout++) {
			if ((is_read && !*layout->providers) || !fits(chooser, layout, table))
				continue;
			if (is_read)
				complain(
					"warning: %s is %s; without --column, its rows that announce "
					"no notice would be left out",
					table->name, layout->title);
			else
				complain(
					"warning: %s has another layout, and is not read; save it by "
					"itself",
					table->name);
			break;
		}
	}
}

static struct sheet_file *open_file(const char *path, const struct bill_options *options)
{
	const char **paths = NULL;
	size_t count = 0;

	for (size_t i = 0; i < bill_layout_count; i++)
		for (int use = 0; use < USE_COUNT; use++)
			if (strchr(bill_layouts[i].columns[use].titles ?: "", '.'))
				*ARRAY_PUSH(paths, count) = bill_layouts[i].columns[use].titles;
	for (int i = 0; i < BILL_COLUMN_COUNT; i++)
		if (options->headers[i])
			*ARRAY_PUSH(paths, count) = options->headers[i];
	*ARRAY_PUSH(paths, count) = options->orders_id_header;
	*ARRAY_PUSH(paths, count) = NULL;

	struct sheet_file *file = sheet_open(path, paths, options->complain);

	free(paths);
	return file;
}

bool bill_choose(struct bill_choice *choice, const char *path, const struct bill_options *options,
		 bool is_orders)
{
	struct chooser *chooser = memory_checked(calloc(1, sizeof(*chooser)));

	*choice = (struct bill_choice){0};
	chooser->options = options;
	chooser->is_orders = is_orders;
	chooser->file = open_file(path, options);

	bool good = chooser->file && try_layouts(chooser, choice);

	if (chooser->file && !good)
		refuse(chooser);
	for (size_t i = 0; good && i < choice->header_count; i++)
		good = settle_header(choice, &choice->headers[i]);
	if (good)
		warn_of_other_layouts(chooser, choice);
	choice->file = chooser->file;
	free(chooser);
	return good;
}

void bill_clear_choice(struct bill_choice *choice)
{
	sheet_close(choice->file);
	free(choice->headers);
}
