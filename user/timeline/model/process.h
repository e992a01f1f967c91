/* A process that has a traced connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "timeline/model/lists.h"

/* What join/ keeps for each proxy process, to find the request that each try forwards. */
struct proxy {
	struct proxy_request *requests; /* that may still get a try */
	struct proxy_request *seekers;	/* of those, the ones with no open or successful try */
	struct upstream_try *unmatched;
	struct upstream_try *opaque_tries; /* oldest first; see join/opaque_tries.h */
	unsigned opaque_try_count;
	struct conn *dials;	  /* oldest first; see join/dials.h */
	struct conn *sought_dial; /* where the latest search of them ended, or NULL */
	unsigned request_count, dial_count;
	unsigned undecoded_count; /* of its `requests`; see join/borrowing.h */
	bool has_lent_wanted_path;
	bool keeps_targets, rewrites_targets; /* it has been seen to do so */
	uint64_t opaque_mono_ns;	      /* its last upstream write that could not be read */
	struct {
		uint64_t began_mono_ns;
		int status;
		char method[24];
	} stray; /* its last answered try that matched no request */
};

/* What a server whose TLS cannot be read writes after a TLS 1.3 handshake. See conn/cipher.h. */
struct tickets {
	uint32_t size; /* of the last record that proved to be a session ticket, or 0 */
	bool are_absent;
};

struct process {
	uint64_t tgid;
	uint32_t pid;
	char name[16];
	bool is_proxy, is_go;
	bool is_either, is_watched; /* see join/roles.h, and enum apache_kind */
	bool has_entry_probe;	    /* an entry probe has fired in it */
	bool has_multiplexed;	    /* it has spoken HTTP/2 that could not be read */
	struct tickets tickets[2];  /* by whether the client said that it can resume */
	struct proxy proxy;

	uint32_t packed_unanswered; /* requests that it has as an app; kept by join/threads.c */

	/* Kept by lifetime.c. */
	uint32_t users; /* connections, exchanges and the places of stubs */
	UT_hash_handle hh;
};
