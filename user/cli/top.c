#include <string.h>

#include "base/array.h"
#include "cli/trace_options.h"
#include "collector/collector.h"
#include "display/display.h"

/* trace's flags, less these. A config file may have them, since it is written for trace. */
static const struct {
	const char *name, *instead;
} refused[] = {
	{"json", "top draws on stdout; keep the records with --db, or use hooklag trace --json"},
	{"quiet", "top has nothing but its screen; use hooklag trace --quiet"},
};

static struct cli_flag flags[TRACE_FLAGS_MAX];

static const char *find_refusal(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (!strcmp(name, refused[i].name))
			return refused[i].instead;
	return NULL;
}

static void copy_flags(void)
{
	struct cli_flag *copy = flags;

	for (const struct cli_flag *flag = trace_flags; flag->name; flag++) {
		if (find_refusal(flag->name))
			continue;
		*copy = *flag;
		if (!strcmp(flag->name, "slow"))
			copy->help =
				"list as recent only the callbacks that take this long, or fail";
		if (!strcmp(flag->name, "callbacks-only"))
			copy->help = "keep other requests out of --db";
		copy++;
	}
}

static bool collect(void *context, struct feed *feed)
{
	struct collector_settings *settings = context;

	settings->feed = feed;
	settings->json = false;
	settings->quiet = true;
	return collector_run(settings, cli_warn);
}

static int run(int argc, char **argv)
{
	struct trace_options options;

	for (int i = 1; i < argc; i++)
		if (!strncmp(argv[i], "--", 2) && find_refusal(argv[i] + 2))
			return cli_fail("%s is not a flag of top: %s", argv[i],
					find_refusal(argv[i] + 2));
	copy_flags();

	int status = trace_options_read(&cli_top, argc, argv, &options);
	struct display_setup setup = {options.settings.user, collect, &options.settings, cli_warn};

	if (status == CLI_DONE && !display_run(&setup))
		status = CLI_CANNOT_RUN;
	trace_options_free(&options);
	return status;
}

const struct cli_command cli_top = {
	.name = "top",
	.usage = "--port N [FLAGS]",
	.summary = "Watch a running receiver on one screen: the verdict, and what hangs now",
	.flags = flags,
	.examples = "  sudo hooklag top --port 443\n"
		    "  sudo hooklag top --port 443 --db incident.db\n"
		    "  sudo hooklag top --port 443 --slow 500ms --ntp pool.ntp.org\n"
		    "  sudo hooklag top --port 8080 --container 'shop/pay-*'\n",
	.run = run,
};
