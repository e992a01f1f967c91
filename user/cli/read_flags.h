/* What the commands that read records share: zones, times and FILE operands. */
#pragma once

#include "base/zone.h"
#include "cli/cli.h"
#include "store/reader.h"

cli_setter cli_set_zone; /* struct zone *, which the command frees */

/*
 * Reads a flag's time, or a duration ("2h") as that long ago. A time that names no zone is in
 * `zone`, or in UTC if that is NULL. NULL text gives 0. False after a message.
 */
bool cli_read_time(const char *flag, const char *text, const struct zone *zone, int64_t *at);

/* Fills a query's ends from the texts of --since and --until. False after a message. */
bool cli_read_range(const char *since, const char *until, const struct zone *zone,
		    struct store_query *query);

cli_setter cli_add_path, cli_add_provider, cli_add_container; /* struct store_names */

/* The rows of a flag table that fill the `selection` of a struct options. */
/* clang-format off */
#define CLI_SELECTION_FLAGS \
	{"path", "PREFIX", "only these requests, each taken for a callback; repeatable", \
	 cli_add_path, offsetof(struct options, selection.paths)}, \
	{"provider", "NAME", "only this provider's callbacks; repeatable", cli_add_provider, \
	 offsetof(struct options, selection.providers)}, \
	{"all-requests", NULL, "take every request on the port, not only the callbacks", \
	 cli_set_switch, offsetof(struct options, selection.all_requests)}
/* Not for commands about events, whose other attempts may have reached other containers. */
#define CLI_CONTAINER_FLAG \
	{"container", "PATTERN", "only requests through containers with this name, pod or id; repeatable", \
	 cli_add_container, offsetof(struct options, selection.containers)}
/* clang-format on */

/* Opens a command's FILE operands. NULL after a message, also if there are none. */
struct store *cli_open_store(char *const *paths, size_t count,
			     const struct store_selection *selection);

/*
 * The same for a command that judges the traffic as a whole, which refuses a file from trace
 * --slow. That has an event's failed attempt without the quick retry, and none of the healthy
 * callbacks.
 */
struct store *cli_open_whole_store(char *const *paths, size_t count,
				   const struct store_selection *selection);

/* Closes it, after a warning for any flag of the selection that matched nothing. Takes NULL. */
void cli_close_store(struct store *store);
