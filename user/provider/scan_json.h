/* Finds the wanted fields in a JSON body. */
#pragma once

#include "provider/wanted.h"

void scan_json(struct wanted *wanted, const char *body, size_t length);
