#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "cli/cli.h"

static const struct cli_command *const commands[] = {
	&cli_trace,    &cli_top,       &cli_doctor, &cli_clock, &cli_report, &cli_show,
	&cli_diagnose, &cli_reconcile, &cli_probe,  &cli_rules, &cli_export, &cli_purge,
};

static void print_help(void)
{
	puts("Usage: hooklag COMMAND [FLAGS]\n\n"
	     "Finds out what made payment callbacks late: the sender, the proxy, the app's queue,\n"
	     "the handler or the clock.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nExamples:\n"
	     "  sudo hooklag top --port 443\n"
	     "  sudo hooklag trace --port 443 --db callbacks.db\n"
	     "  sudo hooklag diagnose callbacks.db\n"
	     "  hooklag trace --help");
}

static int run(int argc, char **argv)
{
	if (argc < 2)
		return cli_fail("no command given; see hooklag --help");
	if (argc > 2 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help();
		return CLI_DONE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("hooklag " HOOKLAG_VERSION);
		return CLI_DONE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i]->name))
			return commands[i]->run(argc - 1, argv + 1);
	return cli_fail("%s is not a command; see hooklag --help", argv[1]);
}

int main(int argc, char **argv)
{
	/* SQLite would otherwise take a lock for each allocation, to count what nobody reads. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

	int status = run(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		return cli_fail("cannot write to stdout; check the disk or the pipe behind it");
	return status;
}
