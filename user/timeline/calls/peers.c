#include "timeline/calls/peers.h"

#include <string.h>

#include "record/services.h"
#include "timeline/model/fingerprint.h"

static struct peer *ways_of(struct peers *peers, const struct event_address *address,
			    const char *path)
{
	uint64_t hash =
		path ? XXH3_64bits(path, EVENT_PATH_SIZE) : XXH3_64bits(address, sizeof(*address));

	return &peers->slots[hash % (PEER_SLOTS / PEER_WAYS) * PEER_WAYS];
}

static bool is_at(const struct peer *peer, const struct event_address *address, const char *path)
{
	return peer->id && !memcmp(&peer->address, address, sizeof(*address)) &&
	       (!path || !memcmp(peer->path, path, EVENT_PATH_SIZE));
}

struct peer *peers_see(struct peers *peers, const struct call_event *event, const char *path)
{
	struct peer *ways = ways_of(peers, &event->peer, path), *oldest = ways;

	for (struct peer *peer = ways; peer < ways + PEER_WAYS; peer++) {
		if (peer->realm == event->realm && is_at(peer, &event->peer, path)) {
			peer->used_mono_ns = event->head.mono_ns;
			return peer;
		}
		if (peer->used_mono_ns < oldest->used_mono_ns)
			oldest = peer;
	}
	peers->count = peers->count % (UINT32_MAX / PEER_SLOTS - 1) + 1;
	*oldest = (struct peer){
		.id = peers->count * PEER_SLOTS + (oldest - peers->slots),
		.realm = event->realm,
		.address = event->peer,
		.first_mono_ns = event->head.mono_ns,
		.used_mono_ns = event->head.mono_ns,
	};
	if (path)
		memcpy(oldest->path, path, EVENT_PATH_SIZE);
	return oldest;
}

struct peer *peers_get(struct peers *peers, uint32_t id)
{
	struct peer *peer = &peers->slots[id % PEER_SLOTS];

	return id && peer->id == id ? peer : NULL;
}

struct peer *peers_find(struct peers *peers, const struct event_address *address, const char *path)
{
	path = address->is_unix ? path : NULL;
	struct peer *ways = ways_of(peers, address, path), *latest = NULL;

	for (struct peer *peer = ways; peer < ways + PEER_WAYS; peer++)
		if (is_at(peer, address, path) &&
		    (!latest || peer->used_mono_ns > latest->used_mono_ns))
			latest = peer;
	return latest;
}

enum service peer_service(const struct peer *peer)
{
	return services_find(peer->name, peer->address.port, peer->path,
			     peer->address.is_unix ? sizeof(peer->path) : 0);
}
