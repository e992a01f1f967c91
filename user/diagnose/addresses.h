/*
 * What each sender's address did on a host: to tell providers from strangers. A shop has more
 * visitors than there are slots, so a slot goes to the address that matters most.
 */
#pragma once

#include "record/record.h"

#define ADDRESS_SLOTS 8192

/* One kind of failed connection, by who had it. A provider retries, and a scanner moves on. */
struct address_counts {
	int64_t stray_addresses, stray; /* those with one or two failures, and their failures */
	int64_t shut_out; /* failures of addresses that kept trying, and got no request through */
	int64_t of_providers; /* failures of addresses that sent callbacks and nothing else */
};

/* All zeroes knows no address. */
struct addresses {
	struct address {
		uint16_t mark;	       /* more of the hash of the address that has the slot; or 0 */
		uint16_t visitor_mark; /* that of the latest one to send another request */
		bool sent_callback, sent_other;
		uint16_t failures[CONNECTION_OUTCOME_COUNT];
	} slots[ADDRESS_SLOTS];
	struct address_counts of_displaced[CONNECTION_OUTCOME_COUNT];
	/* Failures that got no slot, or have no peer, as a trace merges those of many addresses. */
	int64_t of_crowds[CONNECTION_OUTCOME_COUNT];
};

/* `peer` has its port, and may be empty. */
void addresses_add_request(struct addresses *addresses, const char *peer, bool is_callback);
/* A later visitor can make it forget. */
bool addresses_sent_other(const struct addresses *addresses, const char *peer);
void addresses_add_failures(struct addresses *addresses, const char *peer,
			    enum connection_outcome outcome, int64_t count);

struct address_counts addresses_count(const struct addresses *addresses,
				      enum connection_outcome outcome);
