/* The replicas that one callback passed through, and which of them each symptom is charged to. */
#pragma once

#include "diagnose/replicas.h"

struct route {
	struct replicas *replicas;
	const struct callback *callback;
	/* By hop, or -1 outside a container. The first is the server on the traced port. */
	int slots[RECORD_HOPS_MAX];
	unsigned count; /* 0 if it met no container */
	/* Of a replica that has several hops, these are kept at the first. */
	uint8_t symptoms[RECORD_HOPS_MAX][TROUBLE_COUNT];
	int64_t longest_us[RECORD_HOPS_MAX];
};

void route_begin(struct route *route, struct replicas *replicas, const struct fleet *fleet,
		 const char *host, const struct callback *callback);

/* Counts the symptom. Gives the details of each replica whose doing it is, for the caller to fill.
 */
size_t route_charge(struct route *route, enum symptom symptom, int64_t us,
		    struct occurrences *details[RECORD_HOPS_MAX]);

/* Counts the callback itself, once every symptom has been charged. */
void route_end(struct route *route, const struct channel *channel);

/* The same for connections that bore no request. NULL where no details are kept. */
struct occurrences *route_connections(struct replicas *replicas, const struct fleet *fleet,
				      const struct record *record, enum symptom symptom,
				      int64_t count);
