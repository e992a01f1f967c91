#include "discover/behind.h"

#include <string.h>

#define UPSTREAMS_MAX 256

/* One connection for each upstream address that has been followed. */
struct followed {
	struct tcp_socket connections[UPSTREAMS_MAX];
	size_t count;
};

static bool add_listeners_for(struct walk *walk, struct netns *netns,
			      const struct tcp_socket *client)
{
	if (!sockets_has_peer_of(netns->diag, client))
		return false;
	if (!netns->listener_count)
		netns_read_listeners(netns);
	for (size_t i = 0; i < netns->listener_count; i++)
		if (endpoint_accepts(&netns->listeners[i].local, &client->remote))
			walk_add_tcp_listener(walk, netns, &netns->listeners[i], false);
	return true;
}

static bool is_new_upstream(const struct followed *followed, const struct netns *netns,
			    const struct tcp_socket *connection)
{
	for (size_t i = 0; i < netns->listener_count; i++)
		if (endpoint_accepts(&netns->listeners[i].local, &connection->local))
			return false;
	for (size_t i = 0; i < followed->count; i++)
		if (endpoint_accepts(&followed->connections[i].remote, &connection->remote))
			return false;
	return followed->count < UPSTREAMS_MAX;
}

static void follow_tcp(struct walk *walk, struct followed *followed, struct netns *home,
		       const struct tcp_socket *client)
{
	followed->connections[followed->count++] = *client;
	if (add_listeners_for(walk, home, client))
		return;
	for (size_t i = 0; i < walk->table.count; i++)
		walk_namespace_of(walk, &walk->table.processes[i]);
	for (size_t i = 0; i < walk->namespace_count; i++)
		if (add_listeners_for(walk, walk->namespaces[i], client))
			return;
}

static void follow_unix(struct walk *walk, const struct netns *netns,
			const struct unix_socket *accepted)
{
	for (size_t i = 0; i < netns->unix_count; i++) {
		const struct unix_socket *socket = &netns->unix_sockets[i];
		struct survey_listener listener = {
			.inode = socket->inode,
			.netns_inode = netns->inode,
			.queued = socket->queued,
			.backlog = socket->backlog,
		};

		if (!socket->listens || socket->file != accepted->file ||
		    strcmp(socket->path, accepted->path) != 0)
			continue;
		snprintf(listener.address, sizeof(listener.address), "unix:%.108s", socket->path);
		walk_add_listener(walk, listener);
		return;
	}
	/* The listener is in another namespace. A socket that it accepted is in the client's. */
	if (accepted->inode)
		walk_add_holders(walk, accepted->inode, netns->inode, false);
}

static void follow_proxy(struct walk *walk, struct followed *followed, struct process *proxy)
{
	struct netns *netns = walk_namespace_of(walk, proxy);

	netns_read_connections(netns);
	for (size_t i = 0; i < netns->connection_count; i++)
		if (is_new_upstream(followed, netns, &netns->connections[i]) &&
		    process_holds(proxy, netns->connections[i].inode, PROCESS_ALL_FDS))
			follow_tcp(walk, followed, netns, &netns->connections[i]);
	for (size_t i = 0; i < netns->unix_count; i++) {
		const struct unix_socket *socket = &netns->unix_sockets[i];

		if (socket->peer_inode && socket->peer_inode != proxy->log_inodes[0] &&
		    socket->peer_inode != proxy->log_inodes[1] &&
		    process_holds(proxy, socket->peer_inode, PROCESS_ALL_FDS))
			follow_unix(walk, netns, socket);
	}
}

/* Workers may hold no listener: those of Node's cluster are handed each connection. */
static void add_workers(struct walk *walk, struct survey_process parent)
{
	for (size_t i = 0; i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if (process->parent == parent.pid && !strcmp(process->name, parent.name))
			walk_add_process(walk, process, parent.is_edge);
	}
}

void behind_add(struct walk *walk)
{
	struct survey *survey = walk->survey;
	struct followed followed = {0};
	bool has_proxy = false;

	/* The list grows as it is walked. */
	for (size_t i = 0; i < survey->process_count; i++) {
		add_workers(walk, survey->processes[i]);
		has_proxy |=
			survey->processes[i].role == ROLE_PROXY || survey->processes[i].is_either;
		/* The connections of an Apache that also runs an app may be that app's calls. */
		if (survey->processes[i].role == ROLE_PROXY)
			follow_proxy(walk, &followed,
				     process_find(&walk->table, survey->processes[i].pid));
	}
	/* A proxy seldom keeps a FastCGI connection open, so there is none to follow. */
	for (size_t i = 0; has_proxy && i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if (process->netns_inode == survey->netns_inode &&
		    !strncmp(process->name, "php-fpm", 7))
			walk_add_process(walk, process, false);
	}
}
