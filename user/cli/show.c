#include <stdlib.h>

#include "base/text.h"
#include "cli/read_flags.h"
#include "view/terminal/show.h"

#define ATTEMPTS_MAX 4096

struct options {
	struct zone *zone;
	bool json;
};

struct attempts {
	struct record *records;
	size_t count, left_out;
};

static const struct cli_flag flags[] = {
	{"zone", "TZ", "show times in this zone (default: UTC)", cli_set_zone,
	 offsetof(struct options, zone)},
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static void collect(void *context, const struct record *record)
{
	struct attempts *attempts = context;

	if (record->callback.arrived_at == NUMBER_NULL || attempts->count == ATTEMPTS_MAX)
		attempts->left_out++;
	else
		attempts->records[attempts->count++] = *record;
}

static int by_arrival(const void *left, const void *right)
{
	int64_t a = record_time(left), b = record_time(right);

	return (a > b) - (a < b);
}

static int show(struct store *store, const char *event_id, const struct options *options)
{
	struct attempts attempts = {.records = calloc(ATTEMPTS_MAX, sizeof(struct record))};

	if (!attempts.records)
		return cli_fail("out of memory");

	bool good =
		store_scan(store, &(struct store_query){.event_id = event_id}, collect, &attempts);

	qsort(attempts.records, attempts.count, sizeof(struct record), by_arrival);
	if (good && options->json)
		waterfall_print_json(stdout, event_id, attempts.records, attempts.count);
	else if (good && attempts.count)
		waterfall_print(stdout, attempts.records, attempts.count, options->zone);
	if (good && !attempts.count)
		cli_warn("no attempt of %s is in these files; give every host's file, and use "
			 "reconcile to learn whether hooklag was recording",
			 TEXT_SAFE(event_id));
	if (attempts.left_out)
		cli_warn("warning: %zu attempts are left out; show takes %d, each with its arrival",
			 attempts.left_out, ATTEMPTS_MAX);
	free(attempts.records);
	return good ? CLI_DONE : CLI_CANNOT_RUN;
}

static int run(int argc, char **argv)
{
	struct options options = {0};
	int first = cli_parse(&cli_show, argc, argv, &options);
	struct store *store = NULL;

	if (argc - first < 2 || !*argv[first])
		cli_warn("show needs an EVENT_ID and then a FILE; see hooklag show --help");
	else
		store = cli_open_store(argc, argv, first + 1);

	int status = store ? show(store, argv[first], &options) : CLI_CANNOT_RUN;

	store_close(store);
	zone_free(options.zone);
	return status;
}

const struct cli_command cli_show = {
	.name = "show",
	.usage = "[FLAGS] EVENT_ID FILE...",
	.summary = "Every attempt to deliver one event, as a waterfall",
	.flags = flags,
	.examples = "  hooklag show evt_1042 callbacks.db\n"
		    "  hooklag show --zone Asia/Manila evt_1042 web-1.db web-2.db\n",
	.run = run,
};
