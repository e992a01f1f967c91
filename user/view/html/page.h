/* The report as one page that needs no script and no network. */
#pragma once

#include "view/html/markup.h"

void html_print_page(const struct html_page *page);
