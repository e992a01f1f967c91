/* The output of `clock --json`. */
#pragma once

#include <stdio.h>

#include "diagnose/host_clock.h"
#include "report/scope.h"

/* This host's clock, as the record that a trace would write. */
void clocks_print_local_json(FILE *out, const struct record *record);

void clocks_print_hosts_json(FILE *out, const struct host_clock *hosts, size_t count,
			     const struct report_scope *scope);
