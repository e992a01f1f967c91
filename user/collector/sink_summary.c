/* Counts the records, and prints the summary and the verdict at the end of the trace. */
#include <stdlib.h>

#include "base/memory.h"
#include "collector/console.h"
#include "collector/sink.h"
#include "collector/slow.h"
#include "collector/totals.h"
#include "record/json.h"
#include "view/terminal/diagnose.h"

struct summary_sink {
	struct console *console;
	bool json;
	bool is_filtered; /* by --slow */
	const struct palette *palette;
	const enum scope *scope;
	/* Those of every request are kept only for as long as they may be the ones to print. */
	struct summary_totals of_callbacks, of_all;
};

static void *open_summary(const struct sink_setup *setup)
{
	struct summary_sink *sink = memory_checked(calloc(1, sizeof(*sink)));

	sink->console = setup->console;
	sink->scope = setup->scope;
	sink->json = setup->settings->json;
	sink->is_filtered = setup->settings->slow_us;
	sink->palette = text_palette(sink->json ? stderr : stdout);
	return sink;
}

static void add(void *state, const struct record *record)
{
	struct summary_sink *sink = state;

	if (record->type != RECORD_CALLBACK || scope_has(SCOPE_CALLBACKS, &record->callback))
		totals_add(&sink->of_callbacks, record);
	if (*sink->scope != SCOPE_CALLBACKS)
		totals_add(&sink->of_all, record);
}

static const struct summary_totals *judged(const struct summary_sink *sink)
{
	return *sink->scope == SCOPE_CALLBACKS ? &sink->of_callbacks : &sink->of_all;
}

static void conclude(void *state, struct sink_ending *ending)
{
	const struct summary_sink *sink = state;

	totals_fill(judged(sink), &ending->summary.summary);
}

static void finish(void *state, const struct sink_ending *ending)
{
	struct summary_sink *sink = state;
	struct console *console = sink->console;
	struct record summary = ending->summary;
	char line[RECORD_JSON_MAX];

	/* Each stream is waited for in turn, so that the order holds where both go to one file. */
	console_wait_for_stdout(console);
	summary_print(console_draft(console), judged(sink), &ending->summary.summary, *sink->scope,
		      ending->elapsed_us, sink->palette);
	verdict_print(console_draft(console), &ending->verdict);
	if (sink->is_filtered)
		slow_disclaim_coverage(&summary);
	if (sink->json) {
		console_print_draft_on_stderr(console);
		console_print(console, line, record_to_json(&summary, line));
	} else {
		console_print_draft(console);
	}
}

static void close_summary(void *state)
{
	struct summary_sink *sink = state;

	totals_free(&sink->of_callbacks);
	totals_free(&sink->of_all);
	free(sink);
}

const struct sink sink_summary = {
	.open = open_summary,
	.add = add,
	.conclude = conclude,
	.finish = finish,
	.close = close_summary,
};
