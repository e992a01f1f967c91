/* What a trace claims of its database, so that no other trace stores the same callbacks there. */
#pragma once

#include "discover/surveyed.h"
#include "store/write/claim.h"

struct claim claims_of(const struct survey *survey);
void claims_free(struct claim *claim);
