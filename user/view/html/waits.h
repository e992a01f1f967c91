/* The table of what the app waited for. */
#pragma once

#include "view/html/markup.h"

void html_print_waits(const struct html_page *page);
