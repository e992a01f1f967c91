/*
 * A record can be due before the app has dealt with the request, as when the sender gives up. The
 * app's later stamps are then written as marks. For that, the record's receipt goes to the deepest
 * exchange of the callback's chain, and moves on down as the request gets further.
 */
#pragma once

#include "timeline/join/joiner.h"

/* Call it right after the record is written. */
void marks_start(struct joiner *joiner, struct exchange *edge, struct receipt receipt);

/* The chain now goes on from `from` to `to`. Moves the receipt, if there is one. */
void marks_hand_down(struct joiner *joiner, struct exchange *from, struct exchange *to);

/* The exchange need no longer live for its receipt's sake. */
void marks_let_go(struct joiner *joiner, struct exchange *exchange);
