/* What each sender's address did on a host, by its hash: to tell providers from strangers. */
#pragma once

#include "record/record.h"

#define ADDRESS_SLOTS 8192

struct addresses {
	struct address {
		bool sent_callback, sent_other;
		uint16_t failures[CONNECTION_OUTCOME_COUNT];
	} slots[ADDRESS_SLOTS];
	/* Failures with no peer: a trace merges those that come from many addresses at once. */
	int64_t of_crowds[CONNECTION_OUTCOME_COUNT];
};

/* One kind of failed connection, by who had it. A provider retries, and a scanner moves on. */
struct address_counts {
	int64_t stray_addresses, stray; /* those with one or two failures, and their failures */
	int64_t shut_out; /* failures of addresses that kept trying, and got no request through */
	int64_t of_providers; /* failures of addresses that sent callbacks and nothing else */
};

/* `peer` has its port, and may be empty. */
void addresses_add_request(struct addresses *addresses, const char *peer, bool is_callback);
bool addresses_sent_other(struct addresses *addresses, const char *peer);
void addresses_add_failures(struct addresses *addresses, const char *peer,
			    enum connection_outcome outcome, int64_t count);

struct address_counts addresses_count(const struct addresses *addresses,
				      enum connection_outcome outcome);
