/* Finds the wanted fields in a body of type application/x-www-form-urlencoded. */
#pragma once

#include "provider/wanted.h"

/* Unless the body is `whole`, its last field may be cut, and is left out. */
void scan_form(struct wanted *wanted, const char *body, size_t length, bool whole);
