/* The tables with a row for each host: its callbacks, and its clock. */
#pragma once

#include "view/html/markup.h"

void html_print_hosts(const struct html_page *page);
void html_print_clocks(const struct html_page *page);

/* What bends a host's lags, as a clause: "the clock was 12.0s slow". */
void html_print_clock_fault(FILE *out, const struct host_clock *clock);
