#include "view/json/show.h"
#include "base/text.h"
#include "cli/read_flags.h"
#include "view/terminal/show.h"

struct options {
	struct store_selection selection;
	struct zone *zone;
	bool json;
};

static const struct cli_flag flags[] = {
	{"zone", "TZ", "show times in this zone (default: UTC)", cli_set_zone,
	 offsetof(struct options, zone)},
	CLI_SELECTION_FLAGS,
	{"json", NULL, "print JSON", cli_set_switch, offsetof(struct options, json)},
	{0},
};

static int show(struct store *store, const char *id, const struct options *options)
{
	struct trail trail = {.id = id};
	bool good = trail_read(&trail, store);

	if (good && options->json)
		show_print_json(stdout, &trail);
	else if (good)
		show_print(stdout, &trail, options->zone);
	if (good && !trail.events.count)
		cli_warn(
			"no attempt of %s is in these files, by event, payment or order id; give "
			"every host's file, and use reconcile to learn whether hooklag was recording",
			TEXT_SAFE(id));
	if (trail.events.left_out)
		cli_warn("warning: %s %s left out; show takes %d, each with its arrival",
			 TEXT_COUNT(trail.events.left_out, "attempt"),
			 TEXT_AGREE(trail.events.left_out, "{is|are}"), REPORT_EVENT_ATTEMPTS_MAX);
	if (trail.is_cut)
		cli_warn(
			"warning: %s leads to over %d ids, and the rest were not followed; give one "
			"of its payment or event ids",
			TEXT_SAFE(id), STORE_IDS_MAX);
	trail_clear(&trail);
	return good ? CLI_DONE : CLI_CANNOT_RUN;
}

static int run(int argc, char **argv)
{
	struct options options = {0};
	int first = cli_parse(&cli_show, argc, argv, &options);
	struct store *store = NULL;

	if (argc - first < 2 || !*argv[first])
		cli_warn(
			"show needs an event, payment or order ID and then a FILE; see hooklag show --help");
	else
		store = cli_open_store(argv + first + 1, argc - first - 1, &options.selection);

	int status = store ? show(store, argv[first], &options) : CLI_CANNOT_RUN;

	cli_close_store(store);
	zone_free(options.zone);
	return status;
}

const struct cli_command cli_show = {
	.name = "show",
	.usage = "[FLAGS] ID FILE...",
	.summary = "Every attempt for one event, payment or order, as a waterfall",
	.flags = flags,
	.examples = "  hooklag show evt_1042 callbacks.db\n"
		    "  hooklag show ORDER-7731 callbacks.db\n"
		    "  hooklag show --zone Asia/Manila evt_1042 web-1.db web-2.db\n",
	.run = run,
};
