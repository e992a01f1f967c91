/* Brings back what an event is about: a packed bundle, or a connection that is only a stub. */
#pragma once

#include "timeline/conn/follower.h"

/*
 * Call it before the event is taken. Returns false for an event of a stub that can start no
 * request, which then needs nothing more.
 */
bool waking_take(struct follower *follower, const struct event_head *event, size_t size);
