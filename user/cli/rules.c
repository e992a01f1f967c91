#include <string.h>

#include "base/text.h"
#include "base/time.h"
#include "cli/read_flags.h"
#include "metrics/rules.h"
#include "report/scope.h"
#include "view/json/rules.h"
#include "view/terminal/rules.h"

#define JOB_LENGTH_MAX 100

struct options {
	struct store_selection selection;
	struct rules_options rules;
	const char *since, *until;
	bool json;
};

static const char *set_job(void *field, const char *value)
{
	if (!*value || strlen(value) > JOB_LENGTH_MAX || strpbrk(value, "\"\\\n\r"))
		return "a job name of up to 100 bytes, without quotes or backslashes";
	return cli_set_text(field, value);
}

static const char *set_window(void *field, const char *value)
{
	const char *wanted = cli_set_duration(field, value);

	return wanted || *(int64_t *)field >= SECOND_US ? wanted : "a duration of 1s or more";
}

static const struct cli_flag flags[] = {
	{"since", "TIME", "leave out earlier callbacks; a time, or an age such as 14d",
	 cli_set_text, offsetof(struct options, since)},
	{"until", "TIME", "leave out callbacks from this time on", cli_set_text,
	 offsetof(struct options, until)},
	{"job", "NAME", "the Prometheus job that scrapes hooklag (default: hooklag)", set_job,
	 offsetof(struct options, rules.job)},
	{"window", "DURATION", "what each rule looks back on; 4 scrapes or more (default: 5m)",
	 set_window, offsetof(struct options, rules.window_us)},
	{"for", "DURATION", "how long a rule must hold before it fires (default: 2m)",
	 cli_set_duration, offsetof(struct options, rules.for_us)},
	CLI_SELECTION_FLAGS,
	{"json", NULL, "print JSON, which Prometheus reads too", cli_set_switch,
	 offsetof(struct options, json)},
	{0},
};

static bool is_thin(const struct percentiles *samples)
{
	return samples->count && samples->count < RULES_SAMPLES_MIN;
}

static void say_where_defaults_stand(const struct rules_baseline *baseline)
{
	size_t thin = 0;

	for (size_t i = 0; i < SEGMENT_COUNT; i++)
		thin += is_thin(&baseline->segment[i]);
	for (size_t i = 0; i < LAG_COUNT; i++)
		thin += is_thin(&baseline->lag[i]);
	if (baseline->callbacks < RULES_SAMPLES_MIN)
		cli_warn("too little data for a baseline (%s of the %d needed), so the "
			 "thresholds are the defaults; run this again on a longer recording",
			 TEXT_COUNT(baseline->callbacks, "callback"), RULES_SAMPLES_MIN);
	else if (thin)
		cli_warn(
			"%zu of the segments and lags have under %d samples, and keep their default "
			"thresholds; each rule's annotations say which",
			thin, RULES_SAMPLES_MIN);
}

static bool read_baseline(const struct options *options, char **paths, size_t count,
			  struct rules_baseline *baseline)
{
	struct report_scope scope = {0};
	struct store_query query = {.types = STORE_TYPE(RECORD_CALLBACK),
				    .fields = FIELDS_SEGMENTS | FIELDS_LAGS,
				    .judged_only = true,
				    .left_out = &scope.other_requests};

	if (!cli_read_range(options->since, options->until, NULL, &query))
		return false;

	struct store *store = cli_open_whole_store(paths, count, &options->selection);

	if (!store)
		return false;

	scope.scope = store_scope(store);

	bool read = store_scan(store, &query, rules_baseline_add, baseline);

	/* On stderr, because Prometheus refuses a rule file with a key that it does not know. */
	scope.is_empty = !baseline->callbacks;
	if (read && *REPORT_SCOPE_NOTE(&scope))
		cli_warn("%s", REPORT_SCOPE_NOTE(&scope));
	cli_close_store(store);
	return read;
}

static int run(int argc, char **argv)
{
	struct options options = {
		.rules = {.job = "hooklag", .window_us = 5 * MINUTE_US, .for_us = 2 * MINUTE_US}};
	struct rules_baseline baseline = {0};
	int first = cli_parse(&cli_rules, argc, argv, &options);
	bool read = first == argc || read_baseline(&options, argv + first, argc - first, &baseline);

	if (read) {
		say_where_defaults_stand(&baseline);
		(options.json ? rules_print_json : rules_print_yaml)(stdout, &baseline,
								     &options.rules);
	}
	rules_baseline_free(&baseline);
	return read ? CLI_DONE : CLI_CANNOT_RUN;
}

const struct cli_command cli_rules = {
	.name = "rules",
	.usage = "[FLAGS] [FILE...]",
	.summary = "Print Prometheus alert rules, with thresholds from a recorded baseline",
	.flags = flags,
	.examples = "  hooklag rules web-1.db web-2.db > /etc/prometheus/hooklag.rules.yml\n"
		    "  hooklag rules --for 10m        # no baseline yet: the default thresholds\n",
	.run = run,
};
