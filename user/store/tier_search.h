/* Finds which records are the far ends of which tries, and leaves that in the scratch's `links`. */
#pragma once

#include "store/files.h"

/* Searches the requests that arrived in these periods. Returns whether it linked any. Call it once.
 */
bool tier_search(struct files *files, const struct period_list *periods);
