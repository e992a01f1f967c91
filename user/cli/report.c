#include <strings.h>

#include "base/text.h"
#include "cli/read_flags.h"
#include "report/emptiness.h"
#include "report/loss.h"
#include "view/html/file.h"
#include "view/json/report.h"
#include "view/terminal/report.h"

struct options {
	struct store_selection selection;
	enum group_by by;
	const char *since, *until, *html;
	struct zone *zone;
	bool full, json;
};

static const char *set_by(void *field, const char *value)
{
	for (int by = BY_HOUR; by < BY_COUNT; by++) {
		if (!strcasecmp(value, groupings[by].name)) {
			*(enum group_by *)field = by;
			return NULL;
		}
	}
	return "hour, host, container, pod, path, provider or worker";
}

static const struct cli_flag flags[] = {
	{"by", "KEY", "group by hour, host, container, pod, path, provider or worker", set_by,
	 offsetof(struct options, by)},
	{"since", "TIME", "only callbacks that arrived from then on: a time, or an age such as 2h",
	 cli_set_text, offsetof(struct options, since)},
	{"until", "TIME", "only callbacks that arrived before then", cli_set_text,
	 offsetof(struct options, until)},
	{"zone", "TZ", "the zone of the times shown, and of a TIME that names none (default: UTC)",
	 cli_set_zone, offsetof(struct options, zone)},
	CLI_SELECTION_FLAGS,
	CLI_CONTAINER_FLAG,
	{"full", NULL, "with --by, every segment of each group rather than one line",
	 cli_set_switch, offsetof(struct options, full)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{"html", "OUT", "write one page with the verdict, charts and waterfalls; - is stdout",
	 cli_set_text, offsetof(struct options, html)},
	{0},
};

static void explain_emptiness(struct store *store, const struct store_query *range,
			      const struct options *options)
{
	struct emptiness emptiness;

	if (emptiness_explain(&emptiness, store, range, &options->selection, options->zone))
		cli_warn("%s", TEXT_SAFE(emptiness.evidence));
	else
		cli_warn("no callbacks were recorded");
}

static bool print_report(struct store *store, const struct store_query *range,
			 const struct options *options)
{
	struct report_scope scope = {.scope = store_scope(store)};
	const struct groups_request request = {options->by,	options->zone,
					       range->since_at, range->until_at,
					       cli_warn,	&scope.other_requests};
	struct report_view text = {.out = stdout, .full = options->full};
	struct report_json json = {.out = stdout};
	struct report_losses losses;

	if (!report_count_lost(store, range, &losses) ||
	    !(options->json ? groups_read(store, &request, report_print_json, &json)
			    : groups_read(store, &request, report_print, &text)))
		return false;

	scope.is_empty = !text.started && !json.json;
	if (options->json)
		report_finish_json(&json, &scope);
	else
		report_finish(&text, &scope);
	fflush(stdout);
	if (scope.is_empty)
		explain_emptiness(store, range, options);
	report_warn_of_losses(&losses, cli_warn);
	return true;
}

static bool write_html(struct store *store, const struct store_query *range,
		       const struct options *options)
{
	if (!html_file_check(options->html, cli_warn))
		return false;

	struct overview *overview = overview_new();

	diagnosis_set_zone(overview->diagnosis, options->zone);

	bool good = overview_read(overview, store, range, options->zone);

	if (good)
		emptiness_amend(&overview->story->verdict, store, range, &options->selection);
	good = good && html_file_write(options->html, overview, options->zone, cli_warn);
	overview_free(overview);
	return good;
}

static int run(int argc, char **argv)
{
	struct options options = {0};
	struct store_query range = {0};
	struct store *store = NULL;
	int first = cli_parse(&cli_report, argc, argv, &options);

	if (cli_read_range(options.since, options.until, options.zone, &range))
		store = cli_open_whole_store(argv + first, argc - first, &options.selection);
	if (store)
		store_join_tiers(store, &range);

	bool good = store && (!options.html || write_html(store, &range, &options));

	if (good && (!options.html || options.json || options.by != BY_NOTHING)) {
		if (options.html && (range.since_at || range.until_at))
			store_rejoin_tiers(store, &range);
		good = print_report(store, &range, &options);
	}
	cli_close_store(store);
	zone_free(options.zone);
	return good ? CLI_DONE : CLI_CANNOT_RUN;
}

const struct cli_command cli_report = {
	.name = "report",
	.usage = "[FLAGS] FILE...",
	.summary = "Percentiles of the segments and lags of recorded callbacks",
	.flags = flags,
	.examples = "  hooklag report callbacks.db\n"
		    "  hooklag report --by hour --since 24h --zone Asia/Manila callbacks.db\n"
		    "  hooklag report --by host --json web-1.db web-2.jsonl\n"
		    "  hooklag report --html report.html web-1.db web-2.db\n",
	.run = run,
};
