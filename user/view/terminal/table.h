/* The live table of `trace`: 100 columns, one row for each callback. */
#pragma once

#include "base/text.h"
#include "base/zone.h"
#include "record/record.h"

#define TABLE_WIDTH 100

struct table {
	const struct palette *palette;
	const struct zone *zone;
	bool repeats_header; /* on a terminal, where it would scroll away */
	/* Kept by table_print: */
	unsigned rows;
	enum clock_state clock_state;
};

void table_print_header(struct table *table, FILE *out);

/* A callback is a row, with a note below if it needs one. Other records get a line at most. */
void table_print(struct table *table, FILE *out, const struct record *record);
