#include "discover/behind.h"

#include <string.h>

#include "discover/admission.h"
#include "discover/routes.h"

#define UPSTREAMS_MAX 256

/* One connection for each upstream address that has been followed. */
struct followed {
	struct tcp_socket connections[UPSTREAMS_MAX];
	uint32_t netns_inodes[UPSTREAMS_MAX]; /* each namespace has a 127.0.0.1 of its own */
	size_t count;
};

static bool add_listeners_for(struct walk *walk, struct netns *netns,
			      const struct tcp_socket *client)
{
	if (!sockets_find_other_end(netns->diag, client, NULL))
		return false;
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
		if (followed->netns_inodes[i] == netns->inode &&
		    endpoint_accepts(&followed->connections[i].remote, &connection->remote))
			return false;
	return followed->count < UPSTREAMS_MAX;
}

static bool add_server_of(struct walk *walk, struct netns *home, const struct tcp_socket *client)
{
	if (add_listeners_for(walk, home, client))
		return true;
	walk_open_namespaces(walk);
	for (size_t i = 0; i < walk->namespace_count; i++)
		if (add_listeners_for(walk, walk->namespaces[i], client))
			return true;
	return false;
}

static void follow_tcp(struct walk *walk, struct followed *followed, const struct process *proxy,
		       const struct tcp_socket *client)
{
	struct survey_hop hop = {0};

	followed->netns_inodes[followed->count] = proxy->netns_inode;
	followed->connections[followed->count++] = *client;
	if (routes_lead_only_others_to(walk, &client->remote, NULL))
		return;
	hop.state = add_server_of(walk, walk_namespace_of(walk, proxy), client) ? HOP_IS_HERE
										: HOP_IS_ELSEWHERE;
	memcpy(hop.proxy, proxy->name, sizeof(hop.proxy));
	endpoint_text(hop.address, &client->remote);
	walk_add_hop(walk, &hop);
}

static void follow_unix(struct walk *walk, const struct netns *netns,
			const struct unix_socket *accepted)
{
	if (routes_lead_only_others_to(walk, NULL, accepted->path))
		return;
	for (size_t i = 0; i < netns->unix_count; i++) {
		const struct unix_socket *socket = &netns->unix_sockets[i];

		if (socket->listens && socket->file == accepted->file &&
		    !strcmp(socket->path, accepted->path)) {
			walk_add_unix_listener(walk, netns, socket);
			return;
		}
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
			follow_tcp(walk, followed, proxy, &netns->connections[i]);
	for (size_t i = 0; i < netns->unix_count; i++) {
		const struct unix_socket *socket = &netns->unix_sockets[i];

		if (socket->peer_inode && socket->peer_inode != proxy->log_inodes[0] &&
		    socket->peer_inode != proxy->log_inodes[1] &&
		    process_holds(proxy, socket->peer_inode, PROCESS_ALL_FDS))
			follow_unix(walk, netns, socket);
	}
}

static bool is_beside_proxy(const struct walk *walk, const struct process *process)
{
	const struct survey *survey = walk->survey;

	if (survey->netns_inode)
		return process->netns_inode == survey->netns_inode;
	for (size_t i = 0; i < survey->process_count; i++) {
		const struct survey_process *edge = &survey->processes[i];

		if (edge->is_edge && (edge->role == ROLE_PROXY || edge->is_either) &&
		    process_find(&walk->table, edge->pid)->netns_inode == process->netns_inode &&
		    admission_allows_beside(walk->target, edge->pid, process->pid))
			return true;
	}
	return false;
}

bool behind_is_known(const struct survey *survey)
{
	for (size_t i = 0; i < survey->process_count; i++)
		if (survey->processes[i].use == PROXY_UNREAD)
			return false;
	for (size_t i = 0; i < survey->hop_count; i++)
		if (survey->hops[i].state == HOP_IS_UNKNOWN)
			return false;
	return true;
}

void behind_add(struct walk *walk)
{
	struct survey *survey = walk->survey;
	struct followed followed = {0};
	bool has_proxy = false;
	size_t routed = 0;

	/* The lists grow as they are walked. */
	for (size_t i = 0; i < survey->process_count; i++) {
		while (walk->reads_configs && routed < survey->listener_count)
			routes_follow(walk, routed++);
		walk_add_workers(walk, survey->processes[i]);
		has_proxy |=
			survey->processes[i].role == ROLE_PROXY || survey->processes[i].is_either;
		/* The connections of an Apache that also runs an app may be that app's calls. */
		if (survey->processes[i].role == ROLE_PROXY)
			follow_proxy(walk, &followed,
				     process_find(&walk->table, survey->processes[i].pid));
	}
	if (walk->reads_configs && behind_is_known(survey))
		return;
	/* A proxy seldom keeps a FastCGI or uwsgi connection open, so there is none to follow. */
	for (size_t i = 0; has_proxy && i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if ((!strncmp(process->name, "php-fpm", 7) ||
		     !strncmp(process->name, "uwsgi", 5)) &&
		    is_beside_proxy(walk, process))
			walk_add_process(walk, process, false);
	}
}
