/* Prints the records on stdout as the live table. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/time.h"
#include "collector/printer.h"
#include "collector/slow.h"
#include "record/judge.h"
#include "view/terminal/table.h"

/* On a shop, the first requests are seldom callbacks. Their rows wait a while for one to come. */
#define HELD_FOR_US (2 * SECOND_US)
#define HELD_BYTES_MAX 131072

struct table_sink {
	struct printer printer;
	struct table table;
	struct zone *zone;
	const enum scope *scope;
	int64_t slow_us;
	FILE *held; /* NULL before the first such row, and after they are shown or dropped */
	char *held_text;
	size_t held_size;
	int64_t held_rows, held_until_mono_us;
	bool shows_all; /* for want of a callback */
};

static bool is_wanted(const struct collector_settings *settings)
{
	return !settings->json && !settings->quiet;
}

static bool print(struct printer *printer, const struct record *record)
{
	struct table_sink *sink = (struct table_sink *)printer;

	table_print(&sink->table, console_draft(printer->console), record);
	return console_print_draft(printer->console);
}

static void say(struct table_sink *sink, const char *text)
{
	fprintf(console_draft(sink->printer.console), "%s%s%s\n", sink->table.palette->yellow, text,
		sink->table.palette->reset);
	console_print_draft(sink->printer.console);
}

static void end_holding(struct table_sink *sink, bool show)
{
	if (!sink->held)
		return;
	fclose(sink->held);
	sink->held = NULL;
	sink->shows_all = show;
	if (show && !console_print(sink->printer.console, sink->held_text, sink->held_size))
		sink->printer.lost.evidence += sink->held_rows;
	if (show)
		say(sink, "No callback has been recognised so far, so every request is shown.");
	free(sink->held_text);
}

static void hold(struct table_sink *sink, const struct record *record)
{
	struct table table = sink->table;

	if (!sink->held) {
		sink->held = memory_checked(open_memstream(&sink->held_text, &sink->held_size));
		sink->held_until_mono_us = time_now_us(CLOCK_MONOTONIC) + HELD_FOR_US;
	}
	table.repeats_header = false;
	table_print(&table, sink->held, record);
	sink->held_rows++;
	if (ftell(sink->held) > HELD_BYTES_MAX)
		end_holding(sink, true);
}

static void add(void *state, const struct record *record)
{
	struct table_sink *sink = state;

	if (record->type == RECORD_CALLBACK &&
	    !judge_is_slow_or_failed(&record->callback, sink->slow_us))
		return;
	if (record->type != RECORD_CALLBACK || scope_has(SCOPE_CALLBACKS, &record->callback) ||
	    *sink->scope == SCOPE_ALL || sink->shows_all)
		printer_add(sink, record);
	else if (*sink->scope == SCOPE_UNRECOGNISED)
		hold(sink, record);
}

static void narrow(void *state)
{
	struct table_sink *sink = state;

	if (sink->shows_all)
		say(sink,
		    "A callback has been recognised, so other requests are no longer shown or judged.");
	sink->shows_all = false;
	end_holding(sink, false);
}

static void tick(void *state)
{
	struct table_sink *sink = state;

	if (sink->held && time_now_us(CLOCK_MONOTONIC) >= sink->held_until_mono_us)
		end_holding(sink, true);
	printer_tick(sink);
}

static void weigh(void *state, struct sink_present *present)
{
	const struct table_sink *sink = state;

	present->are_rows_held = sink->held;
}

static void flush(void *state)
{
	end_holding(state, true);
}

static void *open_table(const struct sink_setup *setup)
{
	struct table_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->printer.console = setup->console;
	sink->printer.print = print;
	sink->scope = setup->scope;
	sink->slow_us = setup->settings->slow_us;
	sink->zone = zone_load(NULL);
	sink->table = (struct table){.palette = text_palette(stdout),
				     .zone = sink->zone,
				     .repeats_header = isatty(STDOUT_FILENO)};
	return sink;
}

static void begin(void *state)
{
	struct table_sink *sink = state;
	struct console *console = sink->printer.console;

	slow_announce(sink->slow_us);
	/* On a terminal, the line that announces the trace belongs above the header. */
	console_yield_to_stderr(console);
	table_print_header(&sink->table, console_draft(console));
	console_print_draft(console);
}

static void close_table(void *state)
{
	struct table_sink *sink = state;

	end_holding(sink, false);
	zone_free(sink->zone);
	free(sink);
}

const struct sink sink_table = {
	.is_wanted = is_wanted,
	.open = open_table,
	.begin = begin,
	.add = add,
	.narrow = narrow,
	.tick = tick,
	.weigh = weigh,
	.take_lost = printer_take_lost,
	.flush = flush,
	.finish = printer_finish,
	.close = close_table,
	.loss_where = PRINTER_LOSS_WHERE,
};
