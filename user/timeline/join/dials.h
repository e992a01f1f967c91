/*
 * A dial is a connection that a proxy has opened, and that has carried no request yet. One that
 * fails has no bytes to be matched by, so it goes to the request whose wait it starts or ends.
 */
#pragma once

#include "timeline/join/joiner.h"

void dials_add(struct joiner *joiner, struct conn *conn);

/* A connection that is pinged before it is reused can fail as a new one can. */
void dials_renew(struct joiner *joiner, struct conn *conn, uint64_t mono_ns);

/* Both do nothing unless the connection is a dial. A close keeps only a dial that had failed. */
void dials_remove(struct joiner *joiner, struct conn *conn);
void dials_closed(struct joiner *joiner, struct conn *conn);

/* Adds to a request's tries the failed dials that it waited for. */
void dials_claim(struct joiner *joiner, struct proxy_request *request);

/* The dial that an open request waits for now, or NULL. It takes its work from `steps`. */
struct conn *dials_find_open(const struct proxy_request *request, int64_t *steps);
/* Removes every dial that is at least this old. */
void dials_expire(struct joiner *joiner, uint64_t age_ns);
