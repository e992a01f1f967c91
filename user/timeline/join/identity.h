/* Whether a request on a traced port is to be reported, and which payment event it carries. */
#pragma once

#include "timeline/join/joiner.h"

void identity_begin(const struct joiner *joiner, struct edge *edge);
/* Its head is whole, and gives the path unless it could not be decoded. */
void identity_head(const struct joiner *joiner, struct edge *edge);
/* The path is that of `request`. One that --path leaves out is read no further. */
void identity_path(const struct joiner *joiner, struct edge *edge, const struct request *request);
/* The body has ended, or will be read no further. Fills `facts` and `event_key`. */
void identity_end(struct joiner *joiner, struct edge *edge);
/* Call it before any `attempt` is read. The latest is put off, as its count is seldom in the cache.
 */
void identity_count(struct joiner *joiner);
/* Call it before more of a body is read. Browsers' uploads get only half of provider/'s room. */
void identity_spare_body(const struct joiner *joiner, struct edge *edge);
void identity_forget(struct joiner *joiner, struct edge *edge);

/* Around its packing. Of a reading in which no provider was recognised, only the facts are kept. */
void identity_set_aside(struct joiner *joiner, struct edge *edge);
void identity_take_back(struct joiner *joiner, struct edge *edge);

/* Never 0. */
uint64_t identity_key(const struct joiner *joiner, const char *event_id, size_t length);

/* The list, by event_next, that holds the pending requests with this key, among others. */
struct edge **identity_bucket(struct joiner *joiner, uint64_t event_key);
