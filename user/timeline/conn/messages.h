/* Builds exchanges from what a parser finds, and tells join/ of each step. */
#pragma once

#include "timeline/conn/feed.h"

/* Its context is a struct feed. */
extern const struct protocol_sink messages_sink;

/* The connection's parser is gone, so the exchanges that it had open can never end. */
void messages_abandon(struct joiner *joiner, struct conn *conn);

/* The parser goes on to follow this exchange's bytes, and tells no more of it. */
void messages_let_go(struct joiner *joiner, struct exchange *exchange);
