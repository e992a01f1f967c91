#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/time.h"

#define FIRST_FLAG_CODE 256
#define DURATION_MAX_US (DAY_US * 365 * 100)

static void print_message(const char *format, va_list arguments)
{
	char *line;

	/* NOLINTNEXTLINE(clang-analyzer-valist.*): clang-tidy 14 loses track of a va_list. */
	if (vasprintf(&line, format, arguments) < 0)
		memory_exhausted();
	fprintf(stderr, "hooklag: %s\n", line);
	free(line);
}

void cli_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message(format, arguments);
	va_end(arguments);
}

int cli_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_message(format, arguments);
	va_end(arguments);
	return CLI_CANNOT_RUN;
}

static void print_help(const struct cli_command *command)
{
	printf("Usage: hooklag %s %s\n\n%s\n\nFlags:\n", command->name, command->usage,
	       command->summary);
	for (const struct cli_flag *flag = command->flags; flag->name; flag++) {
		char left[64];

		snprintf(left, sizeof(left), "--%s %s", flag->name, flag->value ? flag->value : "");
		printf("  %-24s %s\n", left, flag->help);
	}
	printf("\nExamples:\n%s", command->examples);
}

int cli_parse(const struct cli_command *command, int argc, char **argv, void *options)
{
	int count = 0, code;

	while (command->flags[count].name)
		count++;

	struct option table[count + 2];

	table[0] = (struct option){"help", no_argument, NULL, 'h'};
	table[count + 1] = (struct option){0};
	for (int i = 0; i < count; i++)
		table[i + 1] = (struct option){command->flags[i].name, !!command->flags[i].value,
					       NULL, FIRST_FLAG_CODE + i};
	opterr = 0;
	optind = 0;
	while ((code = getopt_long(argc, argv, ":h", table, NULL)) != -1) {
		if (code == 'h') {
			print_help(command);
			exit(CLI_DONE);
		}
		if (code < FIRST_FLAG_CODE)
			exit(cli_fail("%s %s; see hooklag %s --help", argv[optind - 1],
				      code == ':' ? "needs a value"
						  : "is not a flag of this command",
				      command->name));

		const struct cli_flag *flag = &command->flags[code - FIRST_FLAG_CODE];
		const char *wanted = flag->set((char *)options + flag->offset, optarg);

		if (wanted)
			exit(cli_fail("--%s cannot be '%s'; give %s", flag->name, optarg, wanted));
	}
	return optind;
}

const char *cli_set_switch(void *field, const char *value)
{
	(void)value;
	*(bool *)field = true;
	return NULL;
}

const char *cli_set_text(void *field, const char *value)
{
	*(const char **)field = value;
	return *value ? NULL : "a value that is not empty";
}

const char *cli_set_count(void *field, const char *value)
{
	char *end;

	errno = 0;
	long long count = strtoll(value, &end, 10);

	if (errno || *end || count < 1)
		return "a whole number, 1 or more";
	*(int64_t *)field = count;
	return NULL;
}

const char *cli_set_duration(void *field, const char *value)
{
	static const char wanted[] = "a duration such as 500ms, 30s, 5m, 2h or 14d";
	static const struct {
		const char *name;
		double us;
	} units[] = {{"us", 1},	       {"ms", MS_US},  {"s", SECOND_US}, {"min", MINUTE_US},
		     {"m", MINUTE_US}, {"h", HOUR_US}, {"d", DAY_US},	 {"w", 7 * DAY_US}};
	const char *rest = value;
	double total_us = 0;

	do {
		char *unit;
		size_t i = 0;

		if (!isdigit((unsigned char)*rest) && *rest != '.')
			return wanted;

		double amount = strtod(rest, &unit);

		if (unit == rest)
			return wanted;
		if (!*unit && rest == value) {
			total_us = amount * SECOND_US;
			break;
		}
		unit += strspn(unit, " ");
		while (i < ARRAY_SIZE(units) &&
		       strncasecmp(unit, units[i].name, strlen(units[i].name)) != 0)
			i++;
		if (i == ARRAY_SIZE(units))
			return wanted;
		total_us += amount * units[i].us;
		rest = unit + strlen(units[i].name);
	} while (*rest);
	if (total_us > DURATION_MAX_US)
		return "a duration under 100 years";
	*(int64_t *)field = llround(total_us);
	return NULL;
}
