#include "discover/survey.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "discover/processes.h"

#define UPSTREAMS_MAX 256
#define FAIL(walk, status, ...) (snprintf((walk)->error, (walk)->error_size, __VA_ARGS__), (status))

const char *const survey_proxy_names[] = {"nginx", "openresty", "haproxy", "caddy",
					  "envoy", "traefik",	NULL};

/* The sockets of one namespace, each kind read when it is first needed. */
struct netns {
	uint32_t inode;
	int diag;
	struct tcp_socket *listeners, *connections;
	struct unix_socket *unix_sockets;
	size_t listener_count, connection_count, unix_count;
	bool connections_read;
};

struct walk {
	const struct target *target;
	struct survey *survey;
	struct process_table table;
	struct netns **namespaces; /* the target's first */
	size_t namespace_count;
	struct tcp_socket followed[UPSTREAMS_MAX];
	size_t followed_count;
	char *error;
	size_t error_size;
};

static const struct target_role *given_role(const struct target *target, const char *name)
{
	for (size_t i = 0; i < target->role_count; i++)
		if (!strcmp(target->roles[i].name, name))
			return &target->roles[i];
	return NULL;
}

enum role survey_role(const struct target *target, const char *process_name)
{
	const struct target_role *given = given_role(target, process_name);

	if (given)
		return given->role;
	for (const char *const *name = survey_proxy_names; *name; name++)
		if (!strcmp(*name, process_name))
			return ROLE_PROXY;
	return ROLE_APP;
}

static void keep_tcp(void *context, const struct tcp_socket *socket)
{
	struct netns *netns = context;

	if (socket->state == TCP_LISTEN)
		*ARRAY_PUSH(netns->listeners, netns->listener_count) = *socket;
	else
		*ARRAY_PUSH(netns->connections, netns->connection_count) = *socket;
}

/* Keeps those with a path, and gives a queued client an entry as if it had been accepted. */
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

static struct netns *add_namespace(struct walk *walk, uint32_t inode, int diag)
{
	struct netns *netns = array_grow(NULL, 0, sizeof(*netns));

	*netns = (struct netns){.inode = inode, .diag = diag};
	walk->namespaces = array_grow(walk->namespaces, walk->namespace_count, sizeof(void *));
	walk->namespaces[walk->namespace_count++] = netns;
	return netns;
}

static struct netns *namespace_of(struct walk *walk, const struct process *process)
{
	uint32_t inode;

	for (size_t i = 0; i < walk->namespace_count; i++)
		if (walk->namespaces[i]->inode == process->netns_inode)
			return walk->namespaces[i];
	return add_namespace(walk, process->netns_inode,
			     sockets_open_process(process->pid, &inode));
}

static void add_process(struct walk *walk, struct process *process, bool is_edge)
{
	struct survey *survey = walk->survey;

	if (process->is_surveyed)
		return;
	process->is_surveyed = true;
	process_read_fds(process, PROCESS_FIRST_FDS);

	struct survey_process *added = ARRAY_PUSH(survey->processes, survey->process_count);

	added->pid = process->pid;
	memcpy(added->name, process->name, sizeof(added->name));
	added->role = survey_role(walk->target, process->name);
	added->is_edge = is_edge;
	added->is_32_bit = survey_is_32_bit(process->pid);
	added->has_io_uring = process->has_io_uring;
	added->uses_io_uring = process->has_io_uring && !process->has_epoll;
}

/* Adds whoever holds the socket, and returns the first one's pid, or 0. */
static pid_t add_holders(struct walk *walk, uint32_t inode, uint32_t netns_inode, bool is_edge)
{
	pid_t first = 0;

	/* The quick pass misses a late descriptor, or one that was handed into another namespace.
	 */
	for (int thorough = 0; thorough <= 1 && !first; thorough++) {
		for (size_t i = 0; i < walk->table.count; i++) {
			struct process *process = &walk->table.processes[i];

			/* systemd keeps a copy of each socket that it opens for a service. */
			if ((!thorough && process->netns_inode != netns_inode) ||
			    !strcmp(process->name, "systemd") || process->pid == getpid() ||
			    !process_holds(process, inode,
					   thorough ? PROCESS_ALL_FDS : PROCESS_FIRST_FDS))
				continue;
			add_process(walk, process, is_edge);
			first = first ? first : process->pid;
		}
	}
	return first;
}

static void add_listener(struct walk *walk, struct survey_listener listener)
{
	struct survey *survey = walk->survey;

	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].inode == listener.inode)
			return;
	listener.pid = add_holders(walk, listener.inode, listener.netns_inode, listener.is_edge);
	*ARRAY_PUSH(survey->listeners, survey->listener_count) = listener;
}

static void add_tcp_listener(struct walk *walk, const struct netns *netns,
			     const struct tcp_socket *socket, bool is_edge)
{
	struct survey_listener listener = {
		.endpoint = socket->local,
		.inode = socket->inode,
		.netns_inode = netns->inode,
		.queued = socket->queued,
		.backlog = socket->backlog,
		.is_edge = is_edge,
	};

	endpoint_text(listener.address, &socket->local);
	add_listener(walk, listener);
}

static bool add_listeners_for(struct walk *walk, struct netns *netns,
			      const struct tcp_socket *client)
{
	if (!sockets_has_peer_of(netns->diag, client))
		return false;
	if (!netns->listener_count)
		sockets_each_tcp(netns->diag, 1 << TCP_LISTEN, keep_tcp, netns);
	for (size_t i = 0; i < netns->listener_count; i++)
		if (endpoint_accepts(&netns->listeners[i].local, &client->remote))
			add_tcp_listener(walk, netns, &netns->listeners[i], false);
	return true;
}

static bool is_new_upstream(struct walk *walk, const struct netns *netns,
			    const struct tcp_socket *connection)
{
	for (size_t i = 0; i < netns->listener_count; i++)
		if (endpoint_accepts(&netns->listeners[i].local, &connection->local))
			return false;
	for (size_t i = 0; i < walk->followed_count; i++)
		if (endpoint_accepts(&walk->followed[i].remote, &connection->remote))
			return false;
	return walk->followed_count < UPSTREAMS_MAX;
}

static void follow_tcp(struct walk *walk, struct netns *home, const struct tcp_socket *client)
{
	walk->followed[walk->followed_count++] = *client;
	if (add_listeners_for(walk, home, client))
		return;
	for (size_t i = 0; i < walk->table.count; i++)
		namespace_of(walk, &walk->table.processes[i]);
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
		add_listener(walk, listener);
		return;
	}
	/* The listener is in another namespace; what it accepted belongs to the client's. */
	if (accepted->inode)
		add_holders(walk, accepted->inode, netns->inode, false);
}

static void follow_proxy(struct walk *walk, struct process *proxy)
{
	struct netns *netns = namespace_of(walk, proxy);

	if (!netns->connections_read) {
		netns->connections_read = true;
		sockets_each_tcp(netns->diag,
				 SOCKETS_OPEN_STATES |
					 (netns->listener_count ? 0 : 1 << TCP_LISTEN),
				 keep_tcp, netns);
		sockets_each_unix(netns->diag, keep_unix, netns);
	}
	for (size_t i = 0; i < netns->connection_count; i++)
		if (is_new_upstream(walk, netns, &netns->connections[i]) &&
		    process_holds(proxy, netns->connections[i].inode, PROCESS_ALL_FDS))
			follow_tcp(walk, netns, &netns->connections[i]);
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
			add_process(walk, process, parent.is_edge);
	}
}

static void add_processes_behind(struct walk *walk)
{
	struct survey *survey = walk->survey;
	bool has_proxy = false;

	/* The list grows as it is walked. */
	for (size_t i = 0; i < survey->process_count; i++) {
		add_workers(walk, survey->processes[i]);
		if (survey->processes[i].role != ROLE_PROXY)
			continue;
		has_proxy = true;
		follow_proxy(walk, process_find(&walk->table, survey->processes[i].pid));
	}
	/* A proxy seldom keeps a FastCGI connection open, so there is none to follow. */
	for (size_t i = 0; has_proxy && i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if (process->netns_inode == survey->netns_inode &&
		    !strncmp(process->name, "php-fpm", 7))
			add_process(walk, process, false);
	}
}

static bool is_among(const uint16_t *ports, size_t count, uint16_t port)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i] == port)
			return true;
	return false;
}

static bool has_port(const struct survey *survey, uint16_t port)
{
	return is_among(survey->ports, survey->port_count, port);
}

static bool descends_from(const struct walk *walk, const struct process *process, pid_t ancestor)
{
	for (size_t depth = 0; process && depth < walk->table.count; depth++) {
		if (process->pid == ancestor)
			return true;
		process = process_find(&walk->table, process->parent);
	}
	return false;
}

enum port_source {
	FROM_PROCESS,
	FROM_PROXY_BELOW, /* a container's first process is often a shell or an init */
	FROM_ANY_BELOW,
};

static bool is_port_source(const struct walk *walk, const struct process *process,
			   enum port_source source)
{
	if (source == FROM_PROCESS)
		return process->pid == walk->target->pid;
	return descends_from(walk, process, (pid_t)walk->target->pid) &&
	       (source == FROM_ANY_BELOW || survey_role(walk->target, process->name) == ROLE_PROXY);
}

static int take_ports_from_pid(struct walk *walk, const struct netns *netns)
{
	struct survey *survey = walk->survey;

	for (int source = FROM_PROCESS; source <= FROM_ANY_BELOW && !survey->port_count; source++) {
		for (size_t p = 0; p < walk->table.count; p++) {
			struct process *process = &walk->table.processes[p];

			if (!is_port_source(walk, process, source))
				continue;
			for (size_t i = 0; i < netns->listener_count; i++) {
				const struct tcp_socket *socket = &netns->listeners[i];

				if (has_port(survey, socket->local.port) ||
				    !process_holds(process, socket->inode, PROCESS_ALL_FDS))
					continue;
				if (survey->port_count == TARGET_PORTS_MAX)
					return FAIL(
						walk, -E2BIG,
						"process %d listens on over %d ports; choose with --port",
						process->pid, TARGET_PORTS_MAX);
				survey->ports[survey->port_count++] = socket->local.port;
			}
		}
	}
	if (!survey->port_count)
		return FAIL(
			walk, -ENOENT,
			"process %d and its children listen on no TCP port; give the server's pid, or add --port",
			(pid_t)walk->target->pid);
	return 0;
}

static void note_other_ports(struct survey *survey, const struct netns *netns)
{
	for (size_t i = 0; i < netns->listener_count; i++) {
		uint16_t port = netns->listeners[i].local.port;

		if (survey->other_port_count < TARGET_PORTS_MAX && !has_port(survey, port) &&
		    !is_among(survey->other_ports, survey->other_port_count, port))
			survey->other_ports[survey->other_port_count++] = port;
	}
}

static int fail_no_listener(struct walk *walk, uint16_t port)
{
	const struct target *target = walk->target;
	char list[160] = "";
	size_t used = 0;

	for (size_t i = 0; i < walk->survey->other_port_count; i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%u",
				 used ? ", " : " (other ports: ", walk->survey->other_ports[i]);
	return FAIL(walk, -ECONNREFUSED,
		    "nothing listens on port %u in %s network namespace%s%s; %s", port,
		    target->pid || target->netns ? "that" : "this", list, used ? ")" : "",
		    target->pid || target->netns
			    ? "give the port that the server itself listens on, not a published one"
			    : "start the server first or, for a container, use --pid");
}

static int add_edge(struct walk *walk, const struct netns *netns)
{
	struct survey *survey = walk->survey;

	note_other_ports(survey, netns);
	for (size_t p = 0; p < survey->port_count; p++) {
		size_t before = survey->listener_count;

		for (size_t i = 0; i < netns->listener_count; i++)
			if (netns->listeners[i].local.port == survey->ports[p])
				add_tcp_listener(walk, netns, &netns->listeners[i], true);
		if (survey->listener_count == before)
			return fail_no_listener(walk, survey->ports[p]);
	}
	/* It holds a published port, while a DNAT rule takes outside traffic past it. */
	for (size_t i = 0; i < survey->process_count; i++)
		if (!strcmp(survey->processes[i].name, "docker-proxy") &&
		    !given_role(walk->target, "docker-proxy"))
			return FAIL(
				walk, -ECONNREFUSED,
				"docker-proxy holds that port for a container; use --pid with the pid from docker inspect -f '{{.State.Pid}}' NAME");
	return 0;
}

static int fail_namespace(struct walk *walk, int status)
{
	const struct target *target = walk->target;

	if (status == -EPERM || status == -EACCES)
		return FAIL(walk, status,
			    "entering that network namespace needs root; run it with sudo");
	if (target->pid)
		return FAIL(walk, status, "there is no process %d; give --pid a pid that ps shows",
			    (pid_t)target->pid);
	if (target->netns)
		return FAIL(
			walk, status,
			"%s is not a network namespace (%s); give --netns /run/netns/NAME or /proc/PID/ns/net",
			target->netns, strerror(-status));
	return FAIL(walk, status, "cannot list sockets: %s; check that /proc is mounted",
		    strerror(-status));
}

static int walk_target(struct walk *walk)
{
	struct survey *survey = walk->survey;
	int diag = sockets_open_target(walk->target, &survey->netns_inode);

	if (diag < 0)
		return fail_namespace(walk, diag);

	struct netns *netns = add_namespace(walk, survey->netns_inode, diag);
	int status = sockets_each_tcp(diag, 1 << TCP_LISTEN, keep_tcp, netns);

	if (status)
		return FAIL(walk, status, "cannot list sockets: %s; run modprobe tcp_diag",
			    strerror(-status));
	status = process_table_read(&walk->table);
	if (status)
		return FAIL(walk, status, "cannot read /proc: %s; mount it", strerror(-status));
	if (!survey->port_count)
		status = take_ports_from_pid(walk, netns);
	if (!status)
		status = add_edge(walk, netns);
	if (!status)
		add_processes_behind(walk);
	return status;
}

int survey_run(const struct target *target, struct survey *survey, char *error, size_t error_size)
{
	struct walk walk = {
		.target = target, .survey = survey, .error = error, .error_size = error_size};

	*survey = (struct survey){.port_count = target->port_count};
	memcpy(survey->ports, target->ports, sizeof(survey->ports));

	int status = walk_target(&walk);

	for (size_t i = 0; i < walk.namespace_count; i++) {
		struct netns *netns = walk.namespaces[i];

		if (netns->diag >= 0)
			close(netns->diag);
		free(netns->listeners);
		free(netns->connections);
		free(netns->unix_sockets);
		free(netns);
	}
	free(walk.namespaces);
	process_table_free(&walk.table);
	if (status)
		survey_free(survey);
	return status;
}

int survey_is_listening(const struct target *target)
{
	struct netns netns = {0};
	int diag = sockets_open_target(target, &netns.inode);

	if (diag < 0)
		return diag;

	int status = sockets_each_tcp(diag, 1 << TCP_LISTEN, keep_tcp, &netns);
	size_t found = 0;

	close(diag);
	for (size_t p = 0; p < target->port_count; p++) {
		size_t i = 0;

		while (i < netns.listener_count &&
		       netns.listeners[i].local.port != target->ports[p])
			i++;
		found += i < netns.listener_count;
	}
	free(netns.listeners);
	return status ? status : found == target->port_count;
}

void survey_free(struct survey *survey)
{
	free(survey->processes);
	free(survey->listeners);
	*survey = (struct survey){0};
}
