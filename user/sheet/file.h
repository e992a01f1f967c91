/* Opens a CSV, a JSON list or a workbook as tables. A CSV may be in a zip, and any may be gzipped.
 */
#pragma once

#include "sheet/table.h"

/*
 * "-" is stdin. Of the values nested in a JSON row, only those at `paths` ("data.object.id")
 * become columns; a NULL ends that array. NULL after a complaint.
 */
struct sheet_file *sheet_open(const char *path, const char *const *paths, complaint *complain);
void sheet_close(struct sheet_file *file);

/*
 * Gives a file with the delimited tables of `file`, converted from GB18030. One that has a bad byte
 * ends there, and has `bad_line` set.
 */
struct sheet_file *sheet_decode_gb18030(const struct sheet_file *file);
