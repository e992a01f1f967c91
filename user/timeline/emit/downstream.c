#include "timeline/emit/downstream.h"

#include <netinet/in.h>
#include <string.h>

#include "timeline/emit/address.h"
#include "timeline/model/chain.h"

static bool is_loopback(const struct event_address *address)
{
	struct in6_addr ip;

	memcpy(&ip, address->ip, sizeof(ip));
	return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && address->ip[12] == 127);
}

/* Whether the peer is the listener that accepted this connection. */
static bool is_listener_of(const struct peer *peer, const struct conn *conn)
{
	if (peer->address.is_unix)
		return conn->path && !memcmp(conn->path, peer->path, EVENT_PATH_SIZE);
	if (conn->server.is_unix || peer->address.port != conn->server.port)
		return false;
	if (peer->is_edge && conn->side == SIDE_EDGE)
		return true;
	return peer->realm == conn->realm &&
	       (!memcmp(peer->address.ip, conn->server.ip, sizeof(conn->server.ip)) ||
		(is_loopback(&peer->address) && *peer->name && conn->process &&
		 !strcmp(peer->name, conn->process->name)));
}

/* The server on the callback's own path that the peer is, or NULL. */
static const struct exchange *find_own_server(const struct draft *draft, const struct peer *peer)
{
	for (const struct exchange *at = draft->edge; at; at = chain_next(at))
		if (at->role != EXCHANGE_TRY && is_listener_of(peer, at->conn))
			return at;
	return NULL;
}

bool downstream_fill(const struct draft *draft, struct calls *calls, const struct blame *blame,
		     enum evidence evidence)
{
	const struct peer *peer = calls_peer(calls, blame->peer);
	struct callback *callback = draft->callback;

	if (!peer || blame->waited_ns < 1000)
		return false;
	const struct exchange *server = find_own_server(draft, peer);
	/* Another traced port may be another app's, but a proxy's ports all lead to the same. */
	bool is_self = server || (peer->is_edge && draft->edge->role == EXCHANGE_AT_PROXY);

	address_format(callback->downstream_peer, &peer->address, peer->path);
	if (!*callback->downstream_peer)
		return false;
	callback->downstream_us = (int64_t)(blame->waited_ns / 1000);
	callback->downstream_calls = blame->count ? blame->count : 1;
	callback->downstream_evidence = evidence;
	callback->downstream_result = blame->result;
	callback->downstream_service = is_self ? SERVICE_SELF : peer_service(peer);
	memcpy(callback->downstream_process, server ? server->process->name : peer->name,
	       sizeof(callback->downstream_process));
	return true;
}
