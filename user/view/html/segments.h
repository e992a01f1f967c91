/* Where the time went: each segment over time, for all hosts and for each. */
#pragma once

#include "view/html/markup.h"

void html_print_segments(const struct html_page *page);
