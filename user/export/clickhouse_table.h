/* ClickHouse's table and view, in SQL that 18.16 takes: no DateTime64, Bool or TTL. */
#pragma once

#include <stdio.h>

#include "export/courier.h"

/* In both functions `name` is the view's. The table beneath it is NAME_versions. */
void clickhouse_table_print_schema(FILE *out, const char *name);

/*
 * Creates the table and the view, or adds the columns that they lack. If the account may not add
 * them, that is only a warning. False after a complaint, or a stop.
 */
bool clickhouse_table_prepare(struct courier *courier, const char *name, complaint *complain);
