#include "view/terminal/table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "record/container.h"
#include "record/fields.h"
#include "record/holdups.h"
#include "record/judge.h"
#include "record/names.h"
#include "record/served.h"
#include "view/terminal/columns.h"
#include "view/terminal/notices.h"

#define HEADER_EVERY_ROWS 40
#define SLOW_US (250 * MS_US)
#define LATE_US (5 * SECOND_US)
#define TIME_WIDTH 8
#define REQUEST_WIDTH 31
#define NOTE_INDENT (TIME_WIDTH + 3)

static const char *const column_titles[] = {
	[COLUMN_SENDER] = "SENDER",
	[COLUMN_PROXY] = "PROXY",
	[COLUMN_QUEUE] = "QUEUE",
	[COLUMN_APP] = "APP",
};
ARRAY_COVERS(column_titles, COLUMN_COUNT);

/* The lines below a row. */
struct note {
	FILE *out;
	int column; /* 0 before the first remark */
};

__attribute__((format(printf, 2, 3))) static void remark(struct note *note, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments); // NOLINT(clang-analyzer-valist.*)
	va_end(arguments);

	int width = text_width(text);

	if (note->column && note->column + width + 2 <= TABLE_WIDTH) {
		note->column += 2;
		fputs("; ", note->out);
	} else {
		fprintf(note->out, "%s%*s", note->column ? "\n" : "", NOTE_INDENT, "");
		note->column = NOTE_INDENT;
	}
	if (width > TABLE_WIDTH - note->column)
		width = TABLE_WIDTH - note->column;
	fputs(TEXT_COLUMN(text, width), note->out);
	note->column += width;
}

/* The index of the largest value, or -1 if all are null. */
static int find_widest(const int64_t *values_us, int count)
{
	int widest = 0;

	for (int i = 1; i < count; i++)
		if (values_us[i] > values_us[widest])
			widest = i;
	return values_us[widest] == NUMBER_NULL ? -1 : widest;
}

/* Returns whether what the app waited for accounts for most of the handler's time. */
static bool remark_on_holdups(struct note *note, const struct callback *c)
{
	char text[HOLDUP_TEXT_SIZE];
	bool is_explained = false;

	for (int i = 0; c->total_us >= SLOW_US && i < HOLDUP_COUNT; i++) {
		int64_t us = holdups_us(c, i);

		if (us < SLOW_US / 2)
			continue;
		remark(note, "%s", holdups_describe(c, i, text));
		is_explained |= us >= c->segment_us[SEGMENT_HANDLER] / 2;
	}
	return is_explained;
}

static void remark_on_delay(struct note *note, const struct callback *c)
{
	int part = find_widest(c->handler_us, HANDLER_PART_COUNT);

	if (!remark_on_holdups(note, c) && part >= 0 && c->segment_us[SEGMENT_HANDLER] >= SLOW_US)
		remark(note, "%s %s", handler_part_names[part], TEXT_DURATION(c->handler_us[part]));
	if (*c->held_by && c->total_us >= SLOW_US && c->held_us < SLOW_US / 2)
		remark(note, "workers held by %s", c->held_by);
	if (c->gap_us >= SLOW_US)
		remark(note, "bytes missing for %s", TEXT_DURATION(c->gap_us));
	if (judge_balancer_wait_us(c) >= SLOW_US)
		remark(note, "%s in a balancer, by its header",
		       TEXT_DURATION(judge_balancer_wait_us(c)));
	if (c->lag_us[LAG_DELIVERY] >= LATE_US)
		remark(note, "arrived %s after payment", TEXT_DURATION(c->lag_us[LAG_DELIVERY]));
}

static void print_note(FILE *out, const struct callback *c, bool id_in_row)
{
	struct note note = {.out = out};
	char label[CONTAINER_LABEL_SIZE];

	if (c->outcome && c->outcome != OUTCOME_ANSWERED)
		remark(&note, "%s", outcome_names[c->outcome]);
	if (c->answered_by == ANSWERED_BY_EDGE)
		remark(&note, "answered by the proxy");
	if (c->link == LINK_AMBIGUOUS)
		remark(&note, "ambiguous: the app's side is unknown");
	if (c->opaque == TRUTH_TRUE)
		remark(&note, "timed from encrypted records");
	if (judge_is_failure(c))
		remark(&note, "not acked");
	if (c->attempt > 1)
		remark(&note, "attempt %" PRId64, c->attempt);
	remark_on_delay(&note, c);
	if (!note.column && c->total_us < SLOW_US)
		return;
	if (*container_label(served_by(c), label))
		remark(&note, "in %s", label);
	if (*c->event_id && !id_in_row)
		remark(&note, "event %s", c->event_id);
	if (note.column)
		fputc('\n', out);
}

static void print_time(const struct table *table, FILE *out, int64_t at)
{
	char time[TIMESTAMP_SIZE];

	fprintf(out, "%-8.8s",
		at == NUMBER_NULL ? "-" : timestamp_format(time, at, table->zone) + 11);
}

static void print_row(const struct table *table, FILE *out, const struct callback *c)
{
	const struct palette *palette = table->palette;
	const char *emphasis = c->total_us >= SLOW_US ? palette->red : palette->bold;
	int widest = find_widest(c->segment_us, SEGMENT_COUNT);
	int path_width = *c->path ? text_width(c->path) : 1;
	bool id_fits = *c->event_id && path_width + 1 + text_width(c->event_id) <= REQUEST_WIDTH;

	print_time(table, out, c->arrived_at);
	if (c->status == NUMBER_NULL)
		fputs("    -", out);
	else
		fprintf(out, " %s%4" PRId64 "%s", judge_is_failure(c) ? palette->yellow : "",
			c->status, palette->reset);
	fprintf(out, " %7s ", TEXT_DURATION(c->total_us));
	for (enum column i = COLUMN_NULL + 1; i < COLUMN_COUNT; i++) {
		bool marked = widest >= 0 && column_of[widest] == i;

		fprintf(out, "%s%7s%c%s", marked ? emphasis : "",
			TEXT_DURATION(columns_add(c->segment_us, i)), marked ? '*' : ' ',
			marked ? palette->reset : "");
	}
	fprintf(out, " %s%-12s%s %s%s%s\n", emphasis, widest < 0 ? "-" : segment_names[widest],
		palette->reset,
		TEXT_COLUMN(*c->path ? c->path : "-",
			    path_width < REQUEST_WIDTH ? path_width : REQUEST_WIDTH),
		id_fits ? " " : "", id_fits ? TEXT_SAFE(c->event_id) : "");
	print_note(out, c, id_fits);
}

void table_print_header(struct table *table, FILE *out)
{
	fprintf(out, "%s%-8s %4s %7s ", table->palette->bold, "TIME", "CODE", "TOTAL");
	for (enum column i = COLUMN_NULL + 1; i < COLUMN_COUNT; i++)
		fprintf(out, "%7s ", column_titles[i]);
	fprintf(out, " %-12s PATH, EVENT%s\n", "*WIDEST", table->palette->reset);
	table->rows = 0;
}

/* The clock gets a line only when it is stepped, or starts or stops drifting. */
static bool is_news(struct table *table, const struct clock_record *clock)
{
	bool was_drifted = table->clock_state == CLOCK_STATE_DRIFTED;

	table->clock_state = clock->state;
	return clock->step_us != NUMBER_NULL ||
	       was_drifted != (clock->state == CLOCK_STATE_DRIFTED);
}

void table_print(struct table *table, FILE *out, const struct record *record)
{
	char notice[NOTICE_SIZE];

	if (record->type == RECORD_CALLBACK) {
		if (table->repeats_header && table->rows >= HEADER_EVERY_ROWS)
			table_print_header(table, out);
		table->rows++;
		print_row(table, out, &record->callback);
	} else if ((record->type != RECORD_CLOCK || is_news(table, &record->clock)) &&
		   notice_format(notice, record)) {
		int width = text_width(notice), room = TABLE_WIDTH - TIME_WIDTH - 1;

		print_time(table, out, record_time(record));
		fprintf(out, " %s%s%s\n", table->palette->yellow,
			TEXT_COLUMN(notice, width < room ? width : room), table->palette->reset);
	}
}
