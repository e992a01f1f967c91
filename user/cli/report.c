#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/time.h"
#include "cli/read_flags.h"
#include "view/html/page.h"
#include "view/terminal/report.h"

/* Hours are read this many at a time, which bounds memory however long the history is. */
#define WINDOW_HOURS 336

struct options {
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
	return "hour, host, path, provider or worker";
}

static const struct cli_flag flags[] = {
	{"by", "KEY", "group by hour, host, path, provider or worker", set_by,
	 offsetof(struct options, by)},
	{"since", "TIME", "only callbacks that arrived from then on: a time, or an age such as 2h",
	 cli_set_text, offsetof(struct options, since)},
	{"until", "TIME", "only callbacks that arrived before then", cli_set_text,
	 offsetof(struct options, until)},
	{"zone", "TZ", "the zone of hours, and of a TIME that names none (default: UTC)",
	 cli_set_zone, offsetof(struct options, zone)},
	{"full", NULL, "with --by, every segment of each group rather than one line",
	 cli_set_switch, offsetof(struct options, full)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{"html", "OUT", "write one page with the verdict, charts and waterfalls; - is stdout",
	 cli_set_text, offsetof(struct options, html)},
	{0},
};

static bool print_groups(struct store *store, const struct store_query *query,
			 struct groups *groups, struct report *report)
{
	bool good = store_scan(store, query, groups_add, groups);

	if (good && groups->overflowed) {
		cli_warn("warning: over %d groups; the rare ones are summed up as " GROUP_OTHER,
			 GROUPS_MAX);
		groups_clear(groups);
		good = store_scan(store, query, groups_elect, groups);
		groups_restart(groups);
		good = good && store_scan(store, query, groups_add, groups);
	}
	groups_sort(groups);
	if (good)
		report_print(report, groups);
	groups_clear(groups);
	return good;
}

static bool print_hours(struct store *store, const struct store_query *range, struct groups *groups,
			struct report *report)
{
	struct store_query window = *range;
	int64_t end_at = range->until_at ?: INT64_MAX;

	for (int64_t at = range->since_at ?: 1;
	     (at = store_next_callback_at(store, at)) != NUMBER_NULL && at < end_at;
	     at = window.until_at) {
		int64_t until_at = groups_hour_at(groups->zone, at + WINDOW_HOURS * HOUR_US);

		window.since_at = at;
		window.until_at = until_at < end_at ? until_at : end_at;
		if (!print_groups(store, &window, groups, report))
			return false;
	}
	return true;
}

static void add_loss(void *context, const struct record *record)
{
	if (record->loss.events > 0)
		*(double *)context += (double)record->loss.events;
}

static bool print_report(struct store *store, const struct store_query *range,
			 const struct options *options)
{
	struct groups groups = {.by = options->by, .zone = options->zone};
	struct report report = {.out = stdout, .form = REPORT_ROWS};
	struct store_query query = *range;
	double lost = 0;

	if (options->json)
		report.form = REPORT_JSON;
	else if (options->full || options->by == BY_NOTHING)
		report.form = REPORT_TABLES;
	query.types = STORE_TYPE(RECORD_LOSS);
	if (!store_scan(store, &query, add_loss, &lost))
		return false;
	query.types = STORE_TYPE(RECORD_CALLBACK);
	query.fields = FIELDS_SEGMENTS | FIELDS_LAGS | groupings[options->by].fields;
	if (!(options->by == BY_HOUR ? print_hours : print_groups)(store, &query, &groups, &report))
		return false;
	report_finish(&report);
	fflush(stdout);
	if (!report.printed)
		cli_warn("no callbacks %s",
			 range->since_at || range->until_at ? "in that time" : "were recorded");
	if (lost > 0)
		cli_warn("warning: the tracer lost %.0f events, so callbacks may be missing", lost);
	return true;
}

/* With OUT forgotten, the first FILE would take its place and be overwritten. */
static bool holds_records(const char *path)
{
	char start[8] = "";
	struct stat status;
	FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return false;

	bool found = fgets(start, sizeof(start), file) &&
		     (strchr(start, '{') || !strcmp(start, "SQLite "));

	fclose(file);
	return found;
}

static bool save_page(const char *path, const char *page)
{
	if (!strcmp(path, "-"))
		return fputs(page, stdout) >= 0;

	/* As private as the database, since it shows event ids. */
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool good = file && fputs(page, file) >= 0;

	if (file && !fclose(file) && good)
		return true;
	cli_warn("cannot write %s: %s; give --html another path", path, strerror(errno));
	return false;
}

static bool write_html(struct store *store, const struct store_query *range,
		       const struct options *options)
{
	char *page = NULL;
	size_t length;

	if (holds_records(options->html)) {
		cli_warn("--html would overwrite the records in %s; name the page to write, as in "
			 "--html report.html",
			 options->html);
		return false;
	}

	FILE *memory = open_memstream(&page, &length);
	bool good = memory && html_report_write(memory, store, range, options->zone);

	good = memory && !fclose(memory) && good;
	if (!good && errno == ENOMEM)
		cli_warn("out of memory for the page; narrow it with --since");
	good = good && save_page(options->html, page);
	free(page);
	return good;
}

static int run(int argc, char **argv)
{
	struct options options = {0};
	struct store_query range = {0};
	struct store *store = NULL;
	int first = cli_parse(&cli_report, argc, argv, &options);

	if (cli_read_range(options.since, options.until, options.zone, &range))
		store = cli_open_store(argc, argv, first);

	bool good = store && (!options.html || write_html(store, &range, &options));

	if (good && (!options.html || options.json || options.by != BY_NOTHING))
		good = print_report(store, &range, &options);
	store_close(store);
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
