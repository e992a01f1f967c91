/* The requests that were hanging before a trace began, as a clause for a person. */
#pragma once

#include "record/earlier.h"

/* There must be some. Pass the text through text_safe before printing it. Returns `out`. */
#define EARLIER_TEXT_SIZE 384
char *earlier_format(char out[EARLIER_TEXT_SIZE], const struct earlier_requests *earlier);
