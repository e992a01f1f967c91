/* What a trace is to do. A text that is NULL, or a duration of 0, turns its feature off. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "discover/target.h"
#include "provider/provider.h"

struct feed;

struct collector_settings {
	struct target target;
	const char *host;	  /* the name that records carry; never NULL */
	const char *const *paths; /* record only these prefixes; every path if there are none */
	size_t path_count;
	const struct provider_route *routes;
	size_t route_count;
	const char *ntp;       /* the time server to measure the clock against */
	int64_t max_offset_us; /* the offset that counts as drift; 0 tolerates none */
	const char *user;      /* who parses traffic; NULL as for sandbox_find_user */

	const char *backoff; /* the file that counts failed starts */
	bool wait;	     /* for a server to listen on the port */
	int64_t duration_us;

	bool all_requests;   /* judge them, and not only the callbacks */
	bool callbacks_only; /* keep other requests out of the JSON and the database */
	int64_t slow_us;     /* print only the callbacks that took this long, or failed */

	/* These choose the sinks. */
	bool json;	/* stdout has JSON Lines in place of text */
	bool quiet;	/* stdout has only the summary */
	const char *db; /* the database's path */
	int64_t retain_us;
	const char *metrics; /* the address to serve them on */
	struct feed *feed;   /* to the display of `top` */
};
