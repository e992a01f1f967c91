/* Counts the records, and prints the summary and the verdict at the end of the trace. */
#include <stdlib.h>

#include "base/memory.h"
#include "collector/console.h"
#include "collector/sink.h"
#include "collector/totals.h"
#include "record/json.h"
#include "view/terminal/diagnose.h"

struct summary_sink {
	struct console *console;
	bool json;
	const struct palette *palette;
	struct summary_totals totals;
};

static void *open_summary(const struct sink_setup *setup)
{
	struct summary_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->console = setup->console;
	sink->json = setup->settings->json;
	sink->palette = text_palette(sink->json ? stderr : stdout);
	return sink;
}

static void add(void *state, const struct record *record)
{
	struct summary_sink *sink = state;

	totals_add(&sink->totals, record);
}

static void conclude(void *state, struct sink_ending *ending)
{
	const struct summary_sink *sink = state;

	totals_fill(&sink->totals, &ending->summary.summary);
}

static void finish(void *state, const struct sink_ending *ending)
{
	struct summary_sink *sink = state;
	struct console *console = sink->console;
	char line[RECORD_JSON_MAX];

	/* Each stream is waited for in turn, so that the order holds where both go to one file. */
	console_wait_for_stdout(console);
	summary_print(console_draft(console), &sink->totals, &ending->summary.summary,
		      ending->elapsed_us, sink->palette);
	verdict_print(console_draft(console), &ending->verdict);
	if (sink->json) {
		console_print_draft_on_stderr(console);
		console_print(console, line, record_to_json(&ending->summary, line));
	} else {
		console_print_draft(console);
	}
}

static void close_summary(void *state)
{
	struct summary_sink *sink = state;

	totals_free(&sink->totals);
	free(sink);
}

const struct sink sink_summary = {
	.open = open_summary,
	.add = add,
	.conclude = conclude,
	.finish = finish,
	.close = close_summary,
};
