#include "discover/netns.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"

static void keep_tcp(void *context, const struct tcp_socket *socket)
{
	struct netns *netns = context;

	if (socket->state == TCP_LISTEN)
		*ARRAY_PUSH(netns->listeners, netns->listener_count) = *socket;
	else
		*ARRAY_PUSH(netns->connections, netns->connection_count) = *socket;
}

/* Keeps the sockets that have a path. A queued client gets an entry as if it had been accepted. */
static void keep_unix(void *context, const struct unix_socket *socket)
{
	struct netns *netns = context;
	struct unix_socket copy = *socket;

	if (!socket->path[0])
		return;
	copy.waiting = NULL;
	*ARRAY_PUSH(netns->unix_sockets, netns->unix_count) = copy;
	for (size_t i = 0; i < socket->waiting_count; i++) {
		copy.listens = false;
		copy.peer_inode = socket->waiting[i];
		*ARRAY_PUSH(netns->unix_sockets, netns->unix_count) = copy;
	}
}

int netns_read_listeners(struct netns *netns)
{
	if (netns->listeners_read)
		return 0;
	netns->listeners_read = true;
	return sockets_each_tcp(netns->diag, 1 << TCP_LISTEN, keep_tcp, netns);
}

void netns_read_connections(struct netns *netns)
{
	if (netns->connections_read)
		return;
	netns->connections_read = true;
	netns_read_listeners(netns);
	sockets_each_tcp(netns->diag, SOCKETS_OPEN_STATES, keep_tcp, netns);
	sockets_each_unix(netns->diag, keep_unix, netns);
}

void netns_close(struct netns *netns)
{
	if (netns->diag >= 0)
		close(netns->diag);
	free(netns->listeners);
	free(netns->connections);
	free(netns->unix_sockets);
}
