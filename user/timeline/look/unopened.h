/* A request that no exchange stands for yet: it lies unread, or its handshake is going on. */
#pragma once

#include "timeline/model/lifetime.h"

/* Sketches the request that waits on this connection. NULL if none does. */
struct exchange *unopened_sketch(struct model *model, struct conn *conn, struct sketch *sketch);
/* Whether it is a handshake's sketch, and the server has not answered the hello that it read. */
bool unopened_awaits_server(const struct exchange *exchange);
