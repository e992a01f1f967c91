/*
 * The headers of an HTTP/2 connection that was joined midway cannot be decoded. A proxy has decoded
 * them, though, and sends them upstream. So such a request borrows the head of the try that is
 * joined to it, and is counted as unreadable if there is none.
 */
#pragma once

#include "timeline/join/joiner.h"

/* Makes a new try keep its path and headers, if its proxy holds a request that may need them. */
void borrowing_begin_try(const struct joiner *joiner, struct upstream_try *upstream);

/* Whether the request's event cannot be told yet, because a try may still lend it headers. */
bool borrowing_is_awaited(const struct exchange *exchange);

/* The try has just been joined to the request. */
void borrowing_join(struct joiner *joiner, struct proxy_request *request,
		    const struct upstream_try *upstream);

/* The head that stands in for that of a request on a traced port, or NULL. */
const struct request *borrowing_lent_head(const struct exchange *exchange);
/* Takes a request on a traced port whose chain is settled, just before its record is written. */
void borrowing_conclude(struct joiner *joiner, struct exchange *exchange);
