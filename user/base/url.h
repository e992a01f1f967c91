/* URLs as they may be shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define URL_SHOWN_SIZE 512

/* Leaves out the parts that can hold credentials: user, password, query and fragment. */
bool url_without_secrets(const char *url, char shown[URL_SHOWN_SIZE]);
