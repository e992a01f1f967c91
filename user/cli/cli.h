/* What every command shares: its entry in the command table, its flags, and how it fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cli_exit {
	CLI_DONE = 0,
	CLI_FOUND_PROBLEM = 1,
	CLI_CANNOT_RUN = 2,
};

/* Stores `value`. Returns NULL, or what a good value looks like ("a port from 1 to 65535"). */
typedef const char *cli_setter(void *field, const char *value);

struct cli_flag {
	const char *name;  /* without the dashes; NULL ends a table */
	const char *value; /* the value's name in --help; NULL for a switch */
	const char *help;
	cli_setter *set;
	size_t offset; /* of the field in the command's options */
};

struct cli_command {
	const char *name;
	const char *usage;   /* what follows the name: "[FLAGS] FILE..." */
	const char *summary; /* one line */
	const struct cli_flag *flags;
	const char *examples; /* whole lines, indented by two spaces */
	/* argv[0] is the command's name. Returns an enum cli_exit. */
	int (*run)(int argc, char **argv);
};

extern const struct cli_command cli_trace, cli_top, cli_doctor, cli_clock, cli_report, cli_show,
	cli_diagnose, cli_reconcile, cli_probe, cli_rules, cli_export, cli_purge;

/*
 * Fills `options` from the flags, and returns the index in argv of the first operand. Exits by
 * itself after --help, or after a bad flag.
 */
int cli_parse(const struct cli_command *command, int argc, char **argv, void *options);

/* Prints "hooklag: " and one line on stderr. cli_fail returns CLI_CANNOT_RUN. */
__attribute__((format(printf, 1, 2))) void cli_warn(const char *format, ...);
__attribute__((format(printf, 1, 2))) int cli_fail(const char *format, ...);

cli_setter cli_set_switch;   /* bool */
cli_setter cli_set_text;     /* const char * */
cli_setter cli_set_count;    /* int64_t, 1 or more */
cli_setter cli_set_duration; /* int64_t microseconds, from "500ms", "1.5s", "1h30m", "14d", "10" */
