/* Copies a database as it is at one moment, WAL included, while a trace goes on writing it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/complaint.h"

/*
 * Needs room for the copy in TMPDIR. False after a complaint. A failure to write is left in
 * ferror(out).
 */
bool snapshot_write(const char *path, FILE *out, complaint *complain);
