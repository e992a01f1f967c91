/* The report's list of the payments that fared worst. */
#pragma once

#include "view/html/markup.h"

/* The rules for what only this section has. */
extern const char html_worst_style[];

void html_print_worst(const struct html_page *page);
