/* Prints the lines about the present: among the table's rows, or on stderr beside JSON Lines. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "collector/console.h"
#include "collector/sink.h"
#include "view/terminal/news.h"
#include "view/terminal/table.h"

struct live_sink {
	struct console *console;
	const struct palette *palette;
	struct zone *zone;
	struct news news;
	bool is_verdict_due;
};

static bool is_wanted(const struct collector_settings *settings)
{
	return !settings->quiet;
}

/* A line that finds no room is dropped. It is no record, so that is no loss. */
static void say_on_stdout(void *context, const char *line, bool is_heading)
{
	struct live_sink *sink = context;

	fprintf(console_draft(sink->console), "%s%s%s\n", is_heading ? sink->palette->cyan : "",
		line, is_heading ? sink->palette->reset : "");
	console_print_draft(sink->console);
	console_flush(sink->console);
}

static void say_on_stderr(void *context, const char *line, bool is_heading)
{
	(void)context, (void)is_heading;
	console_warn("%s", line);
}

static void *open_live(const struct sink_setup *setup)
{
	struct live_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->console = setup->console;
	sink->palette = text_palette(stdout);
	sink->zone = zone_load(NULL);
	sink->news.live = (struct live){sink->zone, TABLE_WIDTH, say_on_stdout, sink};
	/* There stderr is often a log, in which each line has to make sense alone. */
	if (setup->settings->json)
		sink->news.live = (struct live){sink->zone, LIVE_WIDTH_MAX, say_on_stderr, sink};
	sink->news.slow_us = setup->settings->slow_us;
	return sink;
}

static void add(void *state, const struct record *record)
{
	(void)state, (void)record;
}

static void show(void *state, const struct sink_present *present)
{
	struct live_sink *sink = state;

	news_tell_open(&sink->news, present->open, time_now_us(CLOCK_MONOTONIC));
	/* A verdict waits for the rows that it is about. */
	sink->is_verdict_due |= present->running.is_new;
	if (!sink->is_verdict_due || present->are_rows_held)
		return;
	sink->is_verdict_due = false;
	news_tell_verdict(&sink->news, present->open->at, &present->running);
}

static void close_live(void *state)
{
	struct live_sink *sink = state;

	zone_free(sink->zone);
	free(sink);
}

const struct sink sink_live = {
	.is_wanted = is_wanted,
	.open = open_live,
	.add = add,
	.show = show,
	.close = close_live,
	.shows_verdict = true,
};
