#include "view/terminal/diagnose.h"
#include "cli/read_flags.h"
#include "diagnose/diagnosis.h"
#include "report/emptiness.h"
#include "view/json/diagnose.h"

#define BASELINES_MAX 64

struct baselines {
	char *paths[BASELINES_MAX];
	size_t count;
};

struct options {
	struct store_selection selection;
	struct baselines baselines;
	const char *since, *until;
	struct zone *zone;
	int64_t max_offset_us;
	bool json;
};

static const char *add_baseline(void *field, const char *value)
{
	struct baselines *baselines = field;

	if (baselines->count == BASELINES_MAX)
		return "64 files at most";
	baselines->paths[baselines->count++] = (char *)value;
	return NULL;
}

static const struct cli_flag flags[] = {
	{"baseline", "FILE", "judge against this good period, not the default limits; repeatable",
	 add_baseline, offsetof(struct options, baselines)},
	{"since", "TIME", "only from this time on, or from this long ago", cli_set_text,
	 offsetof(struct options, since)},
	{"until", "TIME", "only before this time", cli_set_text, offsetof(struct options, until)},
	{"zone", "TZ", "the zone of the times shown, and of a TIME that names none (default: UTC)",
	 cli_set_zone, offsetof(struct options, zone)},
	{"max-offset", "DURATION", "the clock offset that counts as drift (default: 500ms)",
	 cli_set_duration, offsetof(struct options, max_offset_us)},
	CLI_SELECTION_FLAGS,
	CLI_CONTAINER_FLAG,
	{"json", NULL, "print one JSON object", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static bool read_baseline(const struct options *options, struct baseline *baseline)
{
	struct store *store = cli_open_whole_store(options->baselines.paths,
						   options->baselines.count, &options->selection);
	const struct store_query query = {.judged_only = true};

	if (!store)
		return false;
	store_join_tiers(store, &query);

	bool read = store_scan(store, &query, baseline_add, baseline);

	cli_close_store(store);
	return read;
}

/* The diagnosis gets the requests that it does not judge too, as context for those that it does. */
static bool judge_records(struct store *store, const struct store_query *query,
			  const struct options *options, struct diagnosis *diagnosis,
			  struct verdict *verdict)
{
	if (!store)
		return false;
	store_join_tiers(store, query);
	diagnosis_set_scope(diagnosis, store_scope(store));

	bool read = store_scan(store, query, diagnosis_add, diagnosis);

	if (read) {
		diagnosis_conclude(diagnosis, verdict);
		emptiness_amend(verdict, store, query, &options->selection);
	}
	cli_close_store(store);
	return read;
}

static int diagnose(int argc, char **argv, int first, const struct options *options,
		    struct diagnosis *diagnosis, struct baseline *baseline)
{
	struct store_query query = {.later_losses = true};
	struct verdict verdict;

	if (!cli_read_range(options->since, options->until, options->zone, &query))
		return CLI_CANNOT_RUN;
	diagnosis_set_attempts_max(diagnosis, DIAGNOSIS_STORED_ATTEMPTS_MAX);
	diagnosis_set_zone(diagnosis, options->zone);
	if (options->max_offset_us != NUMBER_NULL)
		diagnosis_set_max_offset(diagnosis, options->max_offset_us);
	if (options->baselines.count) {
		if (!read_baseline(options, baseline))
			return CLI_CANNOT_RUN;
		diagnosis_set_baseline(diagnosis, baseline);
	}
	if (!judge_records(cli_open_whole_store(argv + first, argc - first, &options->selection),
			   &query, options, diagnosis, &verdict))
		return CLI_CANNOT_RUN;
	if (options->json)
		verdict_print_json(stdout, &verdict);
	else
		verdict_print(stdout, &verdict);
	return verdict.findings[0].cause == CAUSE_HEALTHY ? CLI_DONE : CLI_FOUND_PROBLEM;
}

static int run(int argc, char **argv)
{
	struct options options = {.max_offset_us = NUMBER_NULL};
	int first = cli_parse(&cli_diagnose, argc, argv, &options);
	struct diagnosis *diagnosis = diagnosis_new();
	struct baseline *baseline = baseline_new();
	int status = diagnose(argc, argv, first, &options, diagnosis, baseline);

	baseline_free(baseline);
	diagnosis_free(diagnosis);
	zone_free(options.zone);
	return status;
}

const struct cli_command cli_diagnose = {
	.name = "diagnose",
	.usage = "[FLAGS] FILE...",
	.summary = "Rank the causes of delay, each with its evidence and the next step",
	.flags = flags,
	.examples = "  hooklag diagnose callbacks.db\n"
		    "  hooklag diagnose --since 30m --baseline last-week.db callbacks.db\n"
		    "  hooklag diagnose --json web-1.db web-2.db web-3.db\n"
		    "  sudo hooklag trace --port 443 --duration 1m --json | hooklag diagnose -\n",
	.run = run,
};
