/* What the collector asks of the kernel side about one connection, through the shared page. */
#pragma once

#include "timeline/model/model.h"

/* The next `count` bytes in that direction need no copy. */
void hints_skip(const struct model *model, const struct conn *conn, int direction, uint64_t count);

/* Asks again for the EVENT_OPEN of a connection that is not in the table. */
void hints_describe(const struct model *model, uint64_t conn_id);
