#include "diagnose/addresses.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#define STRAY_FAILURES_MAX 2

struct place {
	size_t slot;
	uint16_t mark;
};

static struct place place_of(const char *peer)
{
	const char *port = strrchr(peer, ':');
	uint64_t hash = XXH3_64bits(peer, port ? (size_t)(port - peer) : strlen(peer));

	return (struct place){hash % ADDRESS_SLOTS, hash >> 48 ?: 1};
}

static void count_address(struct address_counts *counts, const struct address *address,
			  enum connection_outcome outcome)
{
	int64_t failures = address->failures[outcome];

	if (address->sent_callback && !address->sent_other) {
		counts->of_providers += failures;
	} else if (failures <= STRAY_FAILURES_MAX) {
		counts->stray_addresses += failures > 0;
		counts->stray += failures;
	} else if (!address->sent_other) {
		counts->shut_out += failures;
	}
}

static bool may_be_provider(const struct address *address)
{
	bool keeps_trying = false;

	for (int outcome = 0; outcome < CONNECTION_OUTCOME_COUNT; outcome++)
		keeps_trying |= address->failures[outcome] > STRAY_FAILURES_MAX;
	return address->sent_callback || (keeps_trying && !address->sent_other);
}

/* Returns the peer's slot, or NULL if another address has the better claim to it. */
static struct address *claim(struct addresses *addresses, const char *peer, bool sent_callback)
{
	struct place place = place_of(peer);
	struct address *address = &addresses->slots[place.slot];

	if (address->mark == place.mark)
		return address;
	if (sent_callback ? address->sent_callback : may_be_provider(address))
		return NULL;
	for (int outcome = 0; outcome < CONNECTION_OUTCOME_COUNT; outcome++)
		count_address(&addresses->of_displaced[outcome], address, outcome);
	*address = (struct address){.mark = place.mark,
				    .visitor_mark = address->visitor_mark,
				    .sent_other = address->visitor_mark == place.mark};
	return address;
}

static void add_visitor(struct addresses *addresses, struct place place)
{
	struct address *address = &addresses->slots[place.slot];

	address->visitor_mark = place.mark;
	address->sent_other |= address->mark == place.mark;
}

void addresses_add_request(struct addresses *addresses, const char *peer, bool is_callback)
{
	struct address *address = *peer && is_callback ? claim(addresses, peer, true) : NULL;

	if (address)
		address->sent_callback = true;
	else if (*peer && !is_callback)
		add_visitor(addresses, place_of(peer));
}

bool addresses_sent_other(const struct addresses *addresses, const char *peer)
{
	struct place place = place_of(peer);

	return *peer && addresses->slots[place.slot].visitor_mark == place.mark;
}

void addresses_add_failures(struct addresses *addresses, const char *peer,
			    enum connection_outcome outcome, int64_t count)
{
	struct address *address = *peer ? claim(addresses, peer, false) : NULL;

	if (address)
		address->failures[outcome] = MIN(address->failures[outcome] + count, UINT16_MAX);
	else
		addresses->of_crowds[outcome] += count;
}

struct address_counts addresses_count(const struct addresses *addresses,
				      enum connection_outcome outcome)
{
	struct address_counts counts = addresses->of_displaced[outcome];
	int64_t crowd = addresses->of_crowds[outcome];

	counts.stray += crowd;
	counts.stray_addresses += (crowd + 1) / STRAY_FAILURES_MAX;
	for (size_t i = 0; i < ADDRESS_SLOTS; i++)
		count_address(&counts, &addresses->slots[i], outcome);
	return counts;
}
