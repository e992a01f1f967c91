/* Chooses among the rows of `pairs`, and so fills `links`. */
#pragma once

#include "store/scratch.h"

/*
 * Two hosts' clocks differ by about the same for every request, so true pairs agree with their
 * neighbours on that offset and chance ones do not. This gives each pair its support, the number of
 * neighbours that agree, and deletes those that the clocks speak against or that lack evidence.
 */
void tier_choice_weigh(struct scratch *scratch);

/* Links the pairs, best first and each try and record once, and empties `pairs`. */
void tier_choice_link(struct scratch *scratch);

/* No record is joined through more hosts than this. */
#define TIERS_MAX 8
