/* The page's terms, in words for a reader who has not seen the manual. */
#pragma once

#include "view/html/markup.h"

/* Each is a phrase in lower case, with no full stop. */
extern const char *const html_segment_meanings[];

void html_print_terms(const struct html_page *page);
