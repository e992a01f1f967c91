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

/* Opens the operands from argv[first] on. NULL after a message, also if there are none. */
struct store *cli_open_store(int argc, char **argv, int first);
