/* Follows a proxy's configuration to the servers behind it, since an idle proxy shows no other way.
 */
#pragma once

#include "discover/walk.h"

/* Adds what stands behind the survey's listener with this index, if a proxy holds that. */
void routes_follow(struct walk *walk, size_t listener);

/* Whether a configuration passes requests to this address or path, but none from the target. */
bool routes_lead_only_others_to(const struct walk *walk, const struct endpoint *endpoint,
				const char *path);
