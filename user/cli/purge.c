#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "cli/read_flags.h"
#include "store/purge.h"

struct options {
	const char *before, *event_id;
	struct zone *zone;
	bool json;
};

/* A second --event must not silently take the place of the first, which would then stay. */
static const char *set_event(void *field, const char *value)
{
	return *(const char **)field ? "--event once, and run purge again for the next"
				     : cli_set_text(field, value);
}

static const struct cli_flag flags[] = {
	{"before", "TIME", "erase every record older than this: a time, or an age such as 30d",
	 cli_set_text, offsetof(struct options, before)},
	{"event", "ID", "erase every attempt of this event", set_event,
	 offsetof(struct options, event_id)},
	{"zone", "TZ", "the zone of a TIME that names none (default: UTC)", cli_set_zone,
	 offsetof(struct options, zone)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static void print_json(const struct purge_result *result)
{
	struct json *json = json_open(stdout);

	json_object(json, NULL);
	json_integer(json, "callbacks", result->callbacks);
	json_integer(json, "other_records", result->others);
	json_close(json);
}

static int run(int argc, char **argv)
{
	struct options options = {0};
	int first = cli_parse(&cli_purge, argc, argv, &options);
	struct purge_request request = {.event_id = options.event_id};
	struct purge_result result;
	bool has_time = cli_read_time("before", options.before, options.zone, &request.before_at);

	zone_free(options.zone);
	if (!has_time)
		return CLI_CANNOT_RUN;
	if (!options.before == !options.event_id)
		return cli_fail("purge needs either --before or --event; see hooklag purge --help");
	if (argc - first != 1 || !strcmp(argv[first], "-"))
		return cli_fail("purge needs the path of one FILE; see hooklag purge --help");
	if (!store_purge(argv[first], &request, &result, cli_warn))
		return CLI_CANNOT_RUN;
	if (options.json)
		print_json(&result);
	else
		printf("Erased: callbacks %lld, other records %lld.\n", (long long)result.callbacks,
		       (long long)result.others);
	return CLI_DONE;
}

const struct cli_command cli_purge = {
	.name = "purge",
	.usage = "(--before TIME | --event ID) FILE",
	.summary = "Erase old records, or one event, leaving none of their bytes in the file",
	.flags = flags,
	.examples = "  sudo hooklag purge --before 30d callbacks.db\n"
		    "  sudo hooklag purge --event evt_1042 callbacks.db\n",
	.run = run,
};
