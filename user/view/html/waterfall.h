/* One event of the report: each attempt, and the waits between them. */
#pragma once

#include "view/html/markup.h"

void html_print_waterfall(const struct html_page *page, const struct worst_event *event);
