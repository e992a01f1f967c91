#include "timeline/calls/peers.h"

#include <string.h>

#include "base/array.h"
#include "timeline/model/fingerprint.h"

#define NAMES_MAX 6
#define PORTS_MAX 4

/* clang-format off */
static const struct {
	const char *processes[NAMES_MAX]; /* how their names start */
	uint16_t ports[PORTS_MAX];
	const char *paths[NAMES_MAX];	  /* a part of a unix socket's path */
} services[SERVICE_COUNT] = {
	[SERVICE_POSTGRESQL] = {{"postgres", "postmaster", "pgbouncer", "pgpool", "pgcat"},
				{5432, 6432}, {".s.PGSQL."}},
	[SERVICE_MYSQL] = {{"mysqld", "mariadbd", "proxysql", "mysqlrouter"}, {3306, 33060, 6033},
			   {"mysql", "mariadb"}},
	[SERVICE_REDIS] = {{"redis-server", "valkey-server", "keydb-server"}, {6379, 6380, 26379},
			   {"redis", "valkey"}},
	[SERVICE_MEMCACHED] = {{"memcached"}, {11211}, {"memcached"}},
	[SERVICE_MONGODB] = {{"mongod", "mongos"}, {27017, 27018}, {"mongodb-"}},
	[SERVICE_AMQP] = {.ports = {5672, 5671}},
	[SERVICE_KAFKA] = {.ports = {9092}},
	[SERVICE_SMTP] = {{"exim", "smtpd"}, {25, 465, 587}},
	[SERVICE_DNS] = {.ports = {53, 853}, .paths = {"io.systemd.Resolve"}},
	[SERVICE_HTTP] = {.ports = {80}},
	[SERVICE_HTTPS] = {.ports = {443}},
};
/* clang-format on */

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

static bool has_process_of(const struct peer *peer, enum service service)
{
	for (const char *const *name = services[service].processes; *name; name++)
		if (!strncmp(peer->name, *name, strlen(*name)))
			return true;
	return false;
}

static bool has_address_of(const struct peer *peer, enum service service)
{
	for (const char *const *part = services[service].paths; peer->address.is_unix && *part;
	     part++)
		if (memmem(peer->path, sizeof(peer->path), *part, strlen(*part)))
			return true;
	for (size_t i = 0; peer->address.port && i < PORTS_MAX; i++)
		if (services[service].ports[i] == peer->address.port)
			return true;
	return false;
}

enum service peer_service(const struct peer *peer)
{
	for (int service = 0; *peer->name && service < SERVICE_COUNT; service++)
		if (has_process_of(peer, service))
			return service;
	for (int service = 0; service < SERVICE_COUNT; service++)
		if (has_address_of(peer, service))
			return service;
	return SERVICE_NULL;
}
