/* What is lost with a request. docs/coverage.md says which are known to be no callbacks. */
#pragma once

#include "timeline/model/model.h"

bool stake_has_id(const struct edge *edge);

/* False once what has been read of an edge's request shows that it is no callback. */
bool stake_may_be_callback(const struct exchange *exchange);

/* Of the request that this exchange, in any role, is a part of. Never STAKE_UNKNOWN. */
enum stake stake_of(const struct model *model, const struct exchange *exchange);

/* Whether to lose it is a loss of evidence. */
static inline bool stake_counts(const struct model *model, const struct exchange *exchange)
{
	return stake_of(model, exchange) != STAKE_NONE;
}

/* An edge's request is about to be pending no more. Its exchanges keep the stake that it has. */
void stake_fix(const struct model *model, struct exchange *edge);
