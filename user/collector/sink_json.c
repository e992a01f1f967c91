/* Prints the records on stdout as JSON Lines. */
#include <stdlib.h>

#include "base/memory.h"
#include "collector/printer.h"
#include "record/json.h"

static bool is_wanted(const struct collector_settings *settings)
{
	return settings->json && !settings->quiet;
}

static bool print(struct printer *printer, const struct record *record)
{
	char line[RECORD_JSON_MAX];

	return console_print(printer->console, line, record_to_json(record, line));
}

static void *open_json(const struct sink_setup *setup)
{
	struct printer *printer = memory_checked(calloc(1, sizeof(*printer)));

	printer->console = setup->console;
	printer->print = print;
	return printer;
}

const struct sink sink_json = {
	.is_wanted = is_wanted,
	.open = open_json,
	.add = printer_add,
	.tick = printer_tick,
	.take_lost = printer_take_lost,
	.finish = printer_finish,
	.close = free,
	.loss_where = PRINTER_LOSS_WHERE,
	.keeps_records = true,
};
