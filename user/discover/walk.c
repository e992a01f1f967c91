#include "discover/walk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "discover/process_files.h"
#include "discover/roles.h"

struct netns *walk_add_namespace(struct walk *walk, uint32_t inode, int diag)
{
	struct netns *netns = memory_checked(malloc(sizeof(*netns)));

	*netns = (struct netns){.inode = inode, .diag = diag};
	walk->namespaces = array_grow(walk->namespaces, walk->namespace_count, sizeof(void *));
	walk->namespaces[walk->namespace_count++] = netns;
	return netns;
}

struct netns *walk_namespace_of(struct walk *walk, const struct process *process)
{
	uint32_t inode;
	struct netns *netns = NULL;

	for (size_t i = 0; i < walk->namespace_count && !netns; i++)
		if (walk->namespaces[i]->inode == process->netns_inode)
			netns = walk->namespaces[i];
	if (!netns)
		netns = walk_add_namespace(walk, process->netns_inode,
					   sockets_open_process(process->pid, &inode));
	netns->pid = netns->pid ? netns->pid : process->pid;
	return netns;
}

/* A worker has its master's role, which spares reading the modules of each. */
static void find_role(const struct walk *walk, struct survey_process *added, pid_t parent)
{
	for (const struct survey_process *each = walk->survey->processes; each < added; each++) {
		if (each->pid == parent && !strcmp(each->name, added->name)) {
			added->role = each->role;
			added->is_either = each->is_either;
			return;
		}
	}
	roles_find(walk->target, added);
}

void walk_add_process(struct walk *walk, struct process *process, bool is_edge)
{
	struct survey *survey = walk->survey;

	if (process->is_surveyed)
		return;
	process->is_surveyed = true;
	process_read_fds(process, PROCESS_FIRST_FDS);

	struct survey_process *added = ARRAY_PUSH(survey->processes, survey->process_count);

	added->pid = process->pid;
	memcpy(added->name, process->name, sizeof(added->name));
	find_role(walk, added, process->parent);
	added->is_edge = is_edge;
	added->is_32_bit = process_files_is_32_bit(process->pid);
	added->has_io_uring = process->has_io_uring;
	added->uses_io_uring = process->has_io_uring && !process->has_epoll;
}

pid_t walk_add_holders(struct walk *walk, uint32_t inode, uint32_t netns_inode, bool is_edge)
{
	pid_t first = 0;

	/*
	 * The first pass reads only the first descriptors of the processes in the socket's
	 * namespace. If that finds no holder, the second reads every descriptor of every process.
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
			walk_add_process(walk, process, is_edge);
			first = first ? first : process->pid;
		}
	}
	return first;
}

void walk_add_listener(struct walk *walk, struct survey_listener listener)
{
	struct survey *survey = walk->survey;

	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].inode == listener.inode)
			return;
	listener.pid =
		walk_add_holders(walk, listener.inode, listener.netns_inode, listener.is_edge);
	*ARRAY_PUSH(survey->listeners, survey->listener_count) = listener;
}

void walk_add_tcp_listener(struct walk *walk, const struct netns *netns,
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
	walk_add_listener(walk, listener);
}

void walk_add_unix_listener(struct walk *walk, const struct netns *netns,
			    const struct unix_socket *socket)
{
	struct survey_listener listener = {
		.inode = socket->inode,
		.netns_inode = netns->inode,
		.queued = socket->queued,
		.backlog = socket->backlog,
	};

	snprintf(listener.address, sizeof(listener.address), "unix:%.108s", socket->path);
	walk_add_listener(walk, listener);
}

void walk_add_hop(struct walk *walk, const struct survey_hop *hop)
{
	struct survey *survey = walk->survey;

	for (size_t i = 0; i < survey->hop_count; i++) {
		const struct survey_hop *known = &survey->hops[i];

		if (!strcmp(known->address, hop->address) &&
		    (*hop->address ? !hop->protocol || hop->protocol == known->protocol
				   : !strcmp(known->place, hop->place)))
			return;
	}
	if (walk->reads_configs && survey->hop_count < WALK_HOPS_MAX)
		*ARRAY_PUSH(survey->hops, survey->hop_count) = *hop;
}

void walk_end(struct walk *walk)
{
	for (size_t i = 0; i < walk->namespace_count; i++) {
		netns_close(walk->namespaces[i]);
		free(walk->namespaces[i]);
	}
	free(walk->namespaces);
	free(walk->others);
	process_table_free(&walk->table);
}
