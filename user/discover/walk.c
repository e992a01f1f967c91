#include "discover/walk.h"

#include <errno.h>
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
		netns = walk_add_namespace(walk, process->netns_inode, -ENOENT);
	/* The process through which it was tried before may have just ended. */
	if (netns->diag < 0) {
		netns->diag = sockets_open_process(process->pid, &inode);
		netns->pid = process->pid;
	}
	netns->pid = netns->pid ? netns->pid : process->pid;
	return netns;
}

void walk_open_namespaces(struct walk *walk)
{
	for (size_t i = 0; !walk->has_all_namespaces && i < walk->table.count; i++)
		walk_namespace_of(walk, &walk->table.processes[i]);
	walk->has_all_namespaces = true;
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
	added->uses_io_uring = process->has_io_uring && !process->epoll_count;
}

void walk_add_workers(struct walk *walk, struct survey_process parent)
{
	for (size_t i = 0; i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if (process->parent == parent.pid && !strcmp(process->name, parent.name))
			walk_add_process(walk, process, parent.is_edge);
	}
}

/* systemd keeps a copy of each socket that it opens for a service. */
static bool serves(struct process *process, uint32_t inode, size_t fds)
{
	return strcmp(process->name, "systemd") != 0 && process_holds(process, inode, fds) &&
	       process->pid != getpid();
}

void walk_each_holder(struct walk *walk, uint32_t inode, uint32_t netns_inode,
		      void (*visit)(void *context, struct process *process), void *context)
{
	/* Each pass reads more descriptors than the one before, and runs only if that found none.
	 */
	static const struct {
		bool in_any_namespace;
		size_t fds;
	} passes[] = {{false, PROCESS_FIRST_FDS}, {true, PROCESS_ALL_FDS}};
	bool has_any = false;

	for (size_t pass = 0; pass < ARRAY_SIZE(passes) && !has_any; pass++) {
		for (size_t i = 0; i < walk->table.count; i++) {
			struct process *process = &walk->table.processes[i];

			if ((passes[pass].in_any_namespace ||
			     process->netns_inode == netns_inode) &&
			    serves(process, inode, passes[pass].fds)) {
				visit(context, process);
				has_any = true;
			}
		}
	}
}

static void keep_first(void *first, struct process *process)
{
	if (!*(struct process **)first)
		*(struct process **)first = process;
}

struct process *walk_holder_of(struct walk *walk, uint32_t inode, uint32_t netns_inode)
{
	struct process *first = NULL;

	walk_each_holder(walk, inode, netns_inode, keep_first, &first);
	return first;
}

struct adding {
	struct walk *walk;
	bool is_edge;
	pid_t first;
};

static void add_holder(void *context, struct process *process)
{
	struct adding *adding = context;

	walk_add_process(adding->walk, process, adding->is_edge);
	adding->first = adding->first ? adding->first : process->pid;
}

pid_t walk_add_holders(struct walk *walk, uint32_t inode, uint32_t netns_inode, bool is_edge)
{
	struct adding adding = {walk, is_edge, 0};

	walk_each_holder(walk, inode, netns_inode, add_holder, &adding);
	return adding.first;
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
		.file = socket->file,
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
