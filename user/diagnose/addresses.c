#include "diagnose/addresses.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#define STRAY_FAILURES_MAX 2

static struct address *find(struct addresses *addresses, const char *peer)
{
	const char *port = strrchr(peer, ':');

	return &addresses->slots[XXH3_64bits(peer, port ? (size_t)(port - peer) : strlen(peer)) %
				 ADDRESS_SLOTS];
}

void addresses_add_request(struct addresses *addresses, const char *peer, bool is_callback)
{
	if (*peer && is_callback)
		find(addresses, peer)->sent_callback = true;
	else if (*peer)
		find(addresses, peer)->sent_other = true;
}

bool addresses_sent_other(struct addresses *addresses, const char *peer)
{
	return *peer && find(addresses, peer)->sent_other;
}

void addresses_add_failures(struct addresses *addresses, const char *peer,
			    enum connection_outcome outcome, int64_t count)
{
	uint16_t *failures = &find(addresses, peer)->failures[outcome];

	if (*peer)
		*failures = MIN(*failures + count, UINT16_MAX);
	else
		addresses->of_crowds[outcome] += count;
}

struct address_counts addresses_count(const struct addresses *addresses,
				      enum connection_outcome outcome)
{
	int64_t crowd = addresses->of_crowds[outcome];
	struct address_counts counts = {.stray = crowd,
					.stray_addresses = (crowd + 1) / STRAY_FAILURES_MAX};

	for (size_t i = 0; i < ADDRESS_SLOTS; i++) {
		const struct address *address = &addresses->slots[i];
		int64_t failures = address->failures[outcome];

		if (address->sent_callback && !address->sent_other) {
			counts.of_providers += failures;
		} else if (failures <= STRAY_FAILURES_MAX) {
			counts.stray_addresses += failures > 0;
			counts.stray += failures;
		} else if (!address->sent_other) {
			counts.shut_out += failures;
		}
	}
	return counts;
}
