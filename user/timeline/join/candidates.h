/* Which of a proxy's requests could be the source of a try. Nothing here changes anything. */
#pragma once

#include "timeline/model/exchange.h"

/* More identical requests than this are not told apart by their headers. */
#define CANDIDATES_MAX 32
/* A proxy passes a request on this soon after it has read it, and an answer likewise. */
#define PASSED_ON_NS (20 * MS_NS)

struct candidates {
	size_t count; /* CANDIDATES_MAX + 1 stands for any larger number */
	struct proxy_request *requests[CANDIDATES_MAX];
};

void candidates_find(const struct upstream_try *upstream, struct candidates *found);

/* The only candidate, or the one that something ties to the try more than any other; or NULL. */
struct proxy_request *candidates_choose(const struct candidates *found,
					const struct upstream_try *upstream);

bool candidates_include(const struct proxy_request *request, const struct upstream_try *upstream);

/* Where the request would be a candidate but for a try that it has already, that try; or NULL. */
const struct upstream_try *candidates_obstacle(const struct proxy_request *request,
					       const struct upstream_try *upstream);

/* Whether its status is one after which a proxy does not try again. */
static inline bool candidates_succeeded(const struct exchange *exchange)
{
	return exchange->answer.status && exchange->answer.status < 400;
}

/* Whether the request has no try, and was read just before something started upstream. */
static inline bool candidates_just_read(const struct proxy_request *request, uint64_t start_mono_ns)
{
	uint64_t read_mono_ns = request->exchange.request.last_read_mono_ns;

	return !request->tries && read_mono_ns <= start_mono_ns &&
	       start_mono_ns <= read_mono_ns + PASSED_ON_NS;
}
