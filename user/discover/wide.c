#include "discover/wide.h"

#include <errno.h>
#include <string.h>

#include "discover/admission.h"

static bool is_traced(const struct survey *survey, uint16_t port)
{
	for (size_t i = 0; i < survey->port_count; i++)
		if (survey->ports[i] == port)
			return true;
	return false;
}

static void add_listeners(struct walk *walk, const struct netns *netns)
{
	for (size_t i = 0; i < netns->listener_count; i++) {
		const struct tcp_socket *socket = &netns->listeners[i];

		if (!is_traced(walk->survey, socket->local.port))
			continue;

		const struct process *holder = walk_holder_of(walk, socket->inode, netns->inode);

		if (admission_allows_port(walk->target, holder ? holder->pid : 0,
					  socket->local.port))
			walk_add_tcp_listener(walk, netns, socket, true);
	}
}

int wide_add(struct walk *walk)
{
	walk_open_namespaces(walk);
	for (size_t i = 0; i < walk->namespace_count; i++) {
		struct netns *netns = walk->namespaces[i];

		/* Its processes have ended since they were listed. */
		if (netns->diag == -ENOENT || netns->diag == -ESRCH)
			continue;

		int status = netns->diag < 0 ? netns->diag : netns_read_listeners(netns);

		if (status)
			return WALK_FAIL(
				walk, status,
				"cannot list the sockets of process %d: %s; run it with sudo",
				netns->pid, strerror(-status));
		add_listeners(walk, netns);
	}
	return 0;
}
