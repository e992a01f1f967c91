#include "cli/trace_options.h"

#include <string.h>

#include "base/array.h"
#include "base/time.h"
#include "cli/host_flag.h"
#include "cli/target_flags.h"
#include "record/judge.h"

#define FIELD(member) offsetof(struct trace_options, member)
#define SETTING(member) FIELD(settings.member)

static const char *set_path(void *field, const char *value)
{
	struct trace_paths *paths = field;

	if (*value != '/' || value[strcspn(value, "?*")])
		return "the start of a path, such as /webhooks, with no query or wildcard";
	if (paths->count == TRACE_PATHS_MAX)
		return "at most 64 paths";
	paths->prefixes[paths->count++] = value;
	return NULL;
}

static const char *set_period(void *field, const char *value)
{
	const char *wanted = cli_set_duration(field, value);

	return wanted || *(int64_t *)field ? wanted : "a duration above 0";
}

/* A bare number is seconds, but whoever types --slow 500 means milliseconds. */
static const char *set_slow(void *field, const char *value)
{
	const char *wanted = cli_set_duration(field, value);
	bool is_bare = !value[strspn(value, "0123456789.")];

	if (!wanted && is_bare && *(int64_t *)field > MINUTE_US)
		return "a unit after so large a number, as in 500ms or 90s";
	return wanted;
}

const struct cli_flag trace_flags[] = {
	TARGET_FLAGS(struct trace_options, settings.target),
	{"path", "PREFIX", "these requests are the callbacks; repeatable", set_path, FIELD(paths)},
	{"all-requests", NULL, "judge every request, not only the callbacks", cli_set_switch,
	 SETTING(all_requests)},
	{"callbacks-only", NULL, "keep other requests out of --json and --db", cli_set_switch,
	 SETTING(callbacks_only)},
	{"id", "FIELD", "the event id: json:a.b, form:name, xml:name or header:Name", cli_set_text,
	 FIELD(routes[0].id)},
	{"payment-id", "FIELD", "the provider's id of the payment", cli_set_text,
	 FIELD(routes[0].payment_id)},
	{"order-id", "FIELD", "your own id of the order", cli_set_text, FIELD(routes[0].order_id)},
	{"event-id-only", NULL, "keep no payment id and no order id", cli_set_switch,
	 FIELD(routes[0].event_id_only)},
	{"paid-at", "FIELD", "the time of the payment, or other event", cli_set_text,
	 FIELD(routes[0].paid_at)},
	{"sent-at", "FIELD", "the time of the first send", cli_set_text, FIELD(routes[0].sent_at)},
	{"zone", "TZ", "for times that name no zone: Asia/Manila, +08:00", cli_set_text,
	 FIELD(routes[0].zone)},
	{"json", NULL, "print JSON Lines; lines for people go to stderr", cli_set_switch,
	 SETTING(json)},
	{"slow", "DURATION", "print only the callbacks that take this long, or fail", set_slow,
	 SETTING(slow_us)},
	{"quiet", NULL, "print only the summary", cli_set_switch, SETTING(quiet)},
	{"db", "FILE", "keep the records in this SQLite database", cli_set_text, SETTING(db)},
	{"retain", "DURATION", "erase older records from the database, as in 14d", set_period,
	 SETTING(retain_us)},
	{"metrics", "ADDR:PORT", "serve /metrics for Prometheus", cli_set_text, SETTING(metrics)},
	{"ntp", "HOST[:PORT]", "measure the clock against this time server", cli_set_text,
	 SETTING(ntp)},
	{"max-offset", "DURATION", "the offset that counts as drift (default: 500ms)",
	 cli_set_duration, SETTING(max_offset_us)},
	{"host", "NAME", "this host's name in records (default: its hostname)", host_set_name,
	 SETTING(host)},
	{"duration", "DURATION", "stop after this long (default: at Ctrl-C)", set_period,
	 SETTING(duration_us)},
	{"wait", NULL, "if nothing listens on the port yet, wait for it", cli_set_switch,
	 SETTING(wait)},
	{"backoff", "FILE", "count failed starts here, and start later after each", cli_set_text,
	 SETTING(backoff)},
	{"user", "NAME", "parse traffic as this user (default: nobody)", cli_set_text,
	 SETTING(user)},
	{"config", "FILE", "take flags and providers from an INI file", cli_set_text,
	 FIELD(config)},
	{0},
};
_Static_assert(ARRAY_SIZE(trace_flags) <= TRACE_FLAGS_MAX, "raise TRACE_FLAGS_MAX");

static void set_defaults(struct trace_options *options)
{
	*options = (struct trace_options){.route_count = 1,
					  .settings.host = host_default_name(),
					  .settings.max_offset_us = JUDGE_MAX_OFFSET_US};
}

static int merge_config(const struct cli_command *command, int argc, char **argv,
			struct trace_options *options)
{
	const struct trace_options typed = *options;
	const struct target *chosen = &typed.settings.target;
	struct target *target = &options->settings.target;
	char error[768];

	set_defaults(options);
	if (!trace_config_read(typed.config, options, error, sizeof(error)))
		return cli_fail("%s", error);
	/* A flag replaces the file's value, so clear those that it would add to or clash with. */
	if (chosen->port_count)
		target->port_count = 0;
	if (typed.paths.count)
		options->paths.count = 0;
	if (chosen->pid || chosen->netns || chosen->any_netns || chosen->container_count) {
		target->pid = 0;
		target->netns = NULL;
		target->any_netns = false;
		target->container_count = 0;
	}
	cli_parse(command, argc, argv, options);
	return CLI_DONE;
}

static void add_lists(struct trace_options *options)
{
	struct collector_settings *settings = &options->settings;
	const struct provider_route *flags = &options->routes[0];
	/* The first route is left out unless a flag has filled in some of it. */
	size_t first = !flags->id && !flags->payment_id && !flags->order_id && !flags->paid_at &&
		       !flags->sent_at && !flags->zone && !flags->event_id_only;

	settings->paths = options->paths.prefixes;
	settings->path_count = options->paths.count;
	settings->routes = options->routes + first;
	settings->route_count = options->route_count - first;
}

int trace_options_read(const struct cli_command *command, int argc, char **argv,
		       struct trace_options *options)
{
	set_defaults(options);

	int operand = cli_parse(command, argc, argv, options);

	if (operand < argc)
		return cli_fail("%s takes only flags, not '%s'; see hooklag %s --help",
				command->name, argv[operand], command->name);
	if (options->config && merge_config(command, argc, argv, options))
		return CLI_CANNOT_RUN;

	const char *problem = target_flags_finish(&options->settings.target);

	if (problem)
		return cli_fail("%s", problem);
	if (options->settings.retain_us && !options->settings.db)
		return cli_fail("--retain bounds a database, and there is none; add --db FILE");
	add_lists(options);
	return CLI_DONE;
}
