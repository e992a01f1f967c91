/* CSV that a spreadsheet can open: a sender's text never becomes a formula. */
#pragma once

#include <stdio.h>

#include "record/fields.h"

/* A callback's fields, in an order to which a release only appends. */
struct csv_columns {
	const struct field *fields[FIELD_COUNT_MAX];
	size_t count;
};

void csv_lay_out(struct csv_columns *columns);

/* One cell, quoted if need be, and with a ' before a leading = + - @, tab or return. */
void csv_print_text(FILE *out, const char *text);

/* Whole lines. Null is an empty cell. */
void csv_print_header(FILE *out, const struct csv_columns *columns);
void csv_print_record(FILE *out, const struct csv_columns *columns, const struct record *record);
