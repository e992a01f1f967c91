/* What `hooklag clock` prints. */
#pragma once

#include <stdio.h>

#include "diagnose/host_clock.h"
#include "report/scope.h"

/* One clock record, with what its state means and what to do. */
void clocks_print_local(FILE *out, const struct record *record);

/* Hosts side by side. */
void clocks_print_hosts(FILE *out, const struct host_clock *hosts, size_t count,
			const struct report_scope *scope);
