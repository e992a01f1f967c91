/*
 * The records of all the files as one stream, each once and with its marks folded in. Every file is
 * read in its own order, and the earliest of the files' next records comes next. Private to store/.
 */
#pragma once

#include "store/files.h"

struct merge;

struct merge *merge_begin(struct files *files, const struct source_query *query);

/* The record lasts until the next call, and may be changed. NULL at the end, or after a failure. */
struct record *merge_next(struct merge *merge);

/* False if the files have failed. */
bool merge_end(struct merge *merge);
