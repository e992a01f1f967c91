/* What `trace` is asked to do, by its flags and its config file. */
#pragma once

#include "cli/cli.h"
#include "collector/settings.h"

#define TRACE_FLAGS_MAX 48
#define TRACE_PATHS_MAX 64
#define TRACE_ROUTES_MAX 64

struct trace_paths {
	const char *prefixes[TRACE_PATHS_MAX];
	size_t count;
};

struct trace_options {
	/* Whole once trace_options_read has run. Its paths and routes point to those below. */
	struct collector_settings settings;
	struct trace_paths paths;
	/* The first, for every path, is from --id, --zone and the like. The rest are sections. */
	struct provider_route routes[1 + TRACE_ROUTES_MAX];
	size_t route_count;
	const char *config;
	struct config_text *texts; /* owns what the config file gave */
};

extern const struct cli_flag trace_flags[];

/*
 * For any command whose flags are trace_flags, or some of them. Flags win over the file. Returns
 * CLI_DONE, or CLI_CANNOT_RUN after a message.
 */
int trace_options_read(const struct cli_command *command, int argc, char **argv,
		       struct trace_options *options);

/* Adds the file's settings. Returns false with one line of cause and remedy in `error`. */
bool trace_config_read(const char *path, struct trace_options *options, char *error,
		       size_t error_size);
void trace_options_free(struct trace_options *options);
