/* The top of the report: what delayed payments, and what else was found. */
#pragma once

#include "view/html/markup.h"

/* The rules for what only this section has. */
extern const char html_verdict_style[];

/* A finding's heading: its meaning, and where it was. */
void html_print_meaning(FILE *out, const char *meaning, const struct finding *finding);

void html_print_title(const struct html_page *page);
void html_print_verdict(const struct html_page *page);
