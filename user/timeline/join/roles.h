/*
 * A server such as Apache can be the app for one request and a proxy for the next. Each request
 * starts as an app's, and becomes a proxy's on evidence.
 */
#pragma once

#include "bpf/role_events.h"
#include "timeline/join/joiner.h"

void roles_take(struct joiner *joiner, const struct role_event *event);

/* Takes a try whose body is hashed, before it is matched. */
void roles_find_source(struct joiner *joiner, const struct exchange *sent);

/* Takes an exchange that has just got its final status. */
void roles_answer_begins(struct joiner *joiner, struct exchange *exchange);
