/* Prints the records on stdout as JSON Lines. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/time.h"
#include "collector/printer.h"
#include "collector/slow.h"
#include "record/json.h"
#include "record/sorter.h"

struct json_sink {
	struct printer printer;
	int64_t slow_us;
	struct slow_filter *filter; /* NULL without --slow */
};

static bool is_wanted(const struct collector_settings *settings)
{
	return settings->json && !settings->quiet;
}

static bool print(struct printer *printer, const struct record *record)
{
	char line[RECORD_JSON_MAX];

	if (sorter_is_other_traffic(record) && console_is_crowded(printer->console))
		return false;
	return console_print(printer->console, line, record_to_json(record, line));
}

static void *open_json(const struct sink_setup *setup)
{
	struct json_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->printer.console = setup->console;
	sink->printer.print = print;
	sink->slow_us = setup->settings->slow_us;
	if (sink->slow_us)
		sink->filter = slow_filter_new(sink->slow_us);
	return sink;
}

static void begin(void *state)
{
	const struct json_sink *sink = state;

	slow_announce(sink->slow_us);
}

static void add(void *state, const struct record *record)
{
	struct json_sink *sink = state;

	if (sink->filter && record->type == RECORD_CLOCK) {
		struct record clock = *record;

		slow_disclaim_coverage(&clock);
		printer_add(sink, &clock);
	} else if (!sink->filter || slow_filter_keeps(sink->filter, record)) {
		printer_add(sink, record);
	}
}

static void count_left_out(struct json_sink *sink, bool is_last)
{
	struct record loss;

	if (sink->filter &&
	    slow_filter_take_count(sink->filter, time_now_us(CLOCK_MONOTONIC), is_last, &loss))
		printer_add(sink, &loss);
}

static void tick(void *state)
{
	count_left_out(state, false);
	printer_tick(state);
}

static void flush(void *state)
{
	count_left_out(state, true);
}

static void close_json(void *state)
{
	struct json_sink *sink = state;

	slow_filter_free(sink->filter);
	free(sink);
}

const struct sink sink_json = {
	.is_wanted = is_wanted,
	.open = open_json,
	.begin = begin,
	.add = add,
	.tick = tick,
	.take_lost = printer_take_lost,
	.flush = flush,
	.finish = printer_finish,
	.close = close_json,
	.loss_where = PRINTER_LOSS_WHERE,
	.keeps_records = true,
};
