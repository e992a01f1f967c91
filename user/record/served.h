/* Which containers had a part in a callback. */
#pragma once

#include "record/record.h"

/* That of its last hop, which is the app's where the callback reached one. May be all null. */
const struct container *served_by(const struct callback *callback);

/* Whether the pattern selects the traced port's container, or that of any hop. */
bool served_through(const struct callback *callback, const char *pattern);
