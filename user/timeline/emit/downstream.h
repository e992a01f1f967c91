/* Names the service that a handler waited for. */
#pragma once

#include "timeline/calls/calls.h"
#include "timeline/emit/draft.h"

/* Fills every `downstream_` field, or none if the peer has been forgotten. Returns which. */
bool downstream_fill(const struct draft *draft, struct calls *calls, const struct blame *blame,
		     enum evidence evidence);
