/* The report's style sheet. */
#pragma once

#include <stdio.h>

/* The class "sN" gives an element the colour of segment N, as var(--c). */
void html_print_style(FILE *out);
