#include "view/terminal/table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/timestamp.h"
#include "record/fields.h"
#include "record/names.h"
#include "view/terminal/notices.h"

#define HEADER_EVERY_ROWS 40
#define SLOW_US 250000
#define LATE_US 5000000
#define TIME_WIDTH 8
#define REQUEST_WIDTH 31
#define NOTE_INDENT (TIME_WIDTH + 3)
#define BIT(segment) (1U << SEGMENT_##segment)

/* Fifteen segments do not fit, so a column adds up those that one party answers for. */
static const struct {
	const char *title;
	unsigned segments;
} columns[] = {
	{"SENDER", BIT(TCP) | BIT(TLS) | BIT(SENDER) | BIT(UPLOAD)},
	{"PROXY", BIT(EDGE_BACKLOG) | BIT(EDGE_WAIT) | BIT(PROXY) | BIT(FAILOVER) | BIT(CONNECT) |
			  BIT(REPLY)},
	{"QUEUE", BIT(APP_BACKLOG) | BIT(APP_WAIT)},
	{"APP", BIT(DISPATCH) | BIT(HANDLER) | BIT(REMOTE)},
};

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

static void remark_on_delay(struct note *note, const struct callback *c)
{
	int part = find_widest(c->handler_us, HANDLER_PART_COUNT);

	if (part >= 0 && c->segment_us[SEGMENT_HANDLER] >= SLOW_US) {
		bool has_peer = part == HANDLER_DOWNSTREAM && *c->downstream_peer;

		remark(note, "%s %s%s%s", handler_part_names[part],
		       TEXT_DURATION(c->handler_us[part]), has_peer ? " on " : "",
		       has_peer ? c->downstream_peer : "");
	}
	if (*c->held_by && c->total_us >= SLOW_US)
		remark(note, "workers held by %s", c->held_by);
	if (c->lag_us[LAG_DELIVERY] >= LATE_US)
		remark(note, "arrived %s after payment", TEXT_DURATION(c->lag_us[LAG_DELIVERY]));
}

static void print_note(FILE *out, const struct callback *c, bool id_in_row)
{
	struct note note = {.out = out};

	if (c->outcome && c->outcome != OUTCOME_ANSWERED)
		remark(&note, "%s", outcome_names[c->outcome]);
	if (c->answered_by == ANSWERED_BY_EDGE)
		remark(&note, "answered by the proxy");
	if (c->link == LINK_AMBIGUOUS)
		remark(&note, "ambiguous: the app's side is unknown");
	if (c->acked == TRUTH_FALSE)
		remark(&note, "not acked");
	if (c->attempt > 1)
		remark(&note, "attempt %" PRId64, c->attempt);
	remark_on_delay(&note, c);
	if (*c->event_id && !id_in_row && (note.column || c->total_us >= SLOW_US))
		remark(&note, "event %s", c->event_id);
	if (note.column)
		fputc('\n', out);
}

static int64_t add_segments(const struct callback *c, unsigned segments)
{
	int64_t sum_us = NUMBER_NULL;

	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (segments & 1U << i && c->segment_us[i] != NUMBER_NULL)
			sum_us = c->segment_us[i] + (sum_us == NUMBER_NULL ? 0 : sum_us);
	return sum_us;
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
		fprintf(out, " %s%4" PRId64 "%s", c->status >= 300 ? palette->yellow : "",
			c->status, palette->reset);
	fprintf(out, " %7s ", TEXT_DURATION(c->total_us));
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		bool marked = widest >= 0 && columns[i].segments & 1U << widest;

		fprintf(out, "%s%7s%c%s", marked ? emphasis : "",
			TEXT_DURATION(add_segments(c, columns[i].segments)), marked ? '*' : ' ',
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
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, "%7s ", columns[i].title);
	fprintf(out, " %-12s PATH, EVENT%s\n", "*WIDEST", table->palette->reset);
	table->rows = 0;
}

/* A clock is news when it is stepped, and when it starts or stops drifting. */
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
