/* The lags over time. Those that a wrong clock has bent get charts of their own. */
#pragma once

#include "view/html/markup.h"

void html_print_lags(const struct html_page *page);
