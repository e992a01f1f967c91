/* The file that `report --html` writes. A path of "-" is stdout. */
#pragma once

#include "base/complaint.h"
#include "report/overview.h"

/*
 * False, after a complaint, if the file holds records. When the user forgets the page's name, the
 * first FILE takes its place, and must not be overwritten.
 */
bool html_file_check(const char *path, complaint *complain);

/* Times are shown in `zone`, or in UTC for NULL. False after a complaint. */
bool html_file_write(const char *path, const struct overview *overview, const struct zone *zone,
		     complaint *complain);
