/* CSV that a spreadsheet can open: a sender's text never becomes a formula. */
#pragma once

#include <stdio.h>

#include "record/record.h"

/* One cell, quoted if need be, and with a ' before a leading = + - @, tab or return. */
void csv_print_text(FILE *out, const char *text);

/* Whole lines, with the columns of record/field_table.h. Null is an empty cell. */
void csv_print_header(FILE *out, enum record_type type);
void csv_print_record(FILE *out, const struct record *record);
