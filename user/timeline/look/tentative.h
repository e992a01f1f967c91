/*
 * Some of a request's tries are joined to it only when it ends. A look joins them for the moment,
 * as far as they are established, so that the chain can be walked. It then undoes that.
 */
#pragma once

#include "timeline/join/candidates.h"
#include "timeline/look/looker.h"
#include "timeline/model/lifetime.h"

struct tentative {
	/* The proxy's request at which the settled joins end, or NULL. */
	struct proxy_request *request;
	bool was_ambiguous, was_blind;
	struct upstream_try **place; /* where a try has been added, or NULL */
	struct sketch dial;
	/* Identical requests overlap, and its try is surely one of these. It counts as ambiguous.
	 */
	struct upstream_try *twins[CANDIDATES_MAX];
	size_t twin_count;
};

void tentative_join(struct looker *looker, struct exchange *edge, struct tentative *tentative);
/* Takes one of the twins for the request's own; or none again, if `twin` is NULL. */
void tentative_suppose(struct tentative *tentative, struct upstream_try *twin);
void tentative_undo(struct tentative *tentative);
