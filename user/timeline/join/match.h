/*
 * Inside a proxy, finds the request that each try forwards. A try is joined only when one request
 * alone can be its source. Until then it waits, since later joins rule requests out.
 */
#pragma once

#include "timeline/join/joiner.h"

/* Each starts to take part once its head is whole. */
void match_add_request(struct proxy_request *request);
void match_add_try(struct upstream_try *upstream);

/* Takes a request that is about to be packed off its proxy's lists. Add it again afterwards. */
void match_set_aside(struct proxy_request *request);

/* Looks for the try's source again. Call it when its body has been hashed. */
void match_try(struct joiner *joiner, struct upstream_try *upstream);
void match_try_ended(struct joiner *joiner, struct upstream_try *upstream);

/* The same for each waiting try that could be this request's. */
void match_tries_of(struct joiner *joiner, const struct proxy_request *request);

/* Joins a waiting try on the caller's evidence. */
void match_join(struct joiner *joiner, struct proxy_request *request,
		struct upstream_try *upstream);

/* The request can be the source of no further try, which may decide those that wait. */
void match_close(struct joiner *joiner, struct proxy_request *request);

/* A waiting try is joined to none. */
void match_drop_try(struct joiner *joiner, struct upstream_try *upstream);

/* Takes out an exchange that has lost events, whatever its role. */
void match_forget(struct joiner *joiner, struct exchange *exchange);
