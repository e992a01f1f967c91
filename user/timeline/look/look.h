/*
 * Takes a look at the callbacks that are open. Every one is counted by its stage, and only those
 * that are listed are described in full. A look changes no record.
 *
 *     unopened.h   finds the requests that have not been read
 *     tentative.h  follows the joins that are not settled
 *     describe.h   gives one request's record and stage, and now.h what it waits on
 *     choice.h     chooses which to list
 */
#pragma once

#include "record/open.h"
#include "timeline/conn/follower.h"

void look_take(struct follower *follower, const struct open_judge *judge,
	       struct open_callback list[OPEN_LISTED_MAX], struct open_callbacks *open);
