/* Prints the records on stdout as the live table. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "collector/printer.h"
#include "view/terminal/table.h"

struct table_sink {
	struct printer printer;
	struct table table;
	struct zone *zone;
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

static void *open_table(const struct sink_setup *setup)
{
	struct table_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->printer.console = setup->console;
	sink->printer.print = print;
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

	/* On a terminal, the line that announces the trace belongs above the header. */
	console_yield_to_stderr(console);
	table_print_header(&sink->table, console_draft(console));
	console_print_draft(console);
}

static void close_table(void *state)
{
	struct table_sink *sink = state;

	zone_free(sink->zone);
	free(sink);
}

const struct sink sink_table = {
	.is_wanted = is_wanted,
	.open = open_table,
	.begin = begin,
	.add = printer_add,
	.tick = printer_tick,
	.take_lost = printer_take_lost,
	.finish = printer_finish,
	.close = close_table,
	.loss_where = PRINTER_LOSS_WHERE,
};
