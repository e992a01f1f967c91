#include "attach/older.h"

#include <string.h>
#include <unistd.h>

#include "attach/namer.h"
#include "attach/run_here.h"
#include "bpf/listener_events.h"
#include "discover/admission.h"
#include "discover/walk.h"
#include "hooklag.skel.h"

struct marking {
	int map_fd;
	uint32_t room;
	uint32_t netns_inode;
	bool is_traced[TARGET_PORTS_MAX]; /* in that namespace, by the target's ports */
	const struct target *target;
};

static struct marking begin_marking(const struct hooklag_bpf *bpf)
{
	/* Half of the table is left for the connections that are followed. */
	return (struct marking){.map_fd = bpf_map__fd(bpf->maps.flows),
				.room = bpf_map__max_entries(bpf->maps.flows) / 2};
}

/*
 * An older connection is adopted only when its server uses it. Until then, this entry tells its
 * packets from those that merely pass through the namespace on their way to the same port.
 */
static void mark_flow(void *context, const struct tcp_socket *socket)
{
	struct marking *marking = context;
	struct event_address client = {.port = socket->remote.port};

	memcpy(client.ip, &socket->remote.address, sizeof(client.ip));

	uint64_t flow = flow_of(marking->netns_inode, &client, socket->local.port), no_conn = 0;

	if (marking->room && !bpf_map_update_elem(marking->map_fd, &flow, &no_conn, BPF_NOEXIST))
		marking->room--;
}

static void show(const struct hooklag_bpf *bpf, pid_t pid, uint32_t inode, enum admission admission)
{
	int fd = process_open_socket(pid, inode);

	if (fd < 0 || !RUN_HERE(bpf->progs.listener_shown, fd, pid, admission))
		bpf->bss->lacks_listener = true;
	if (fd >= 0)
		close(fd);
}

void older_show(const struct hooklag_bpf *bpf, const struct survey *survey,
		const struct presence *presence)
{
	struct marking marking = begin_marking(bpf);

	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge)
			show(bpf, survey->listeners[i].pid, survey->listeners[i].inode,
			     ADMISSION_GRANTED);
	marking.netns_inode = survey->netns_inode;
	presence_each_connection(presence, mark_flow, &marking);
}

/* The port's index in the target, or -1. */
static int index_of(const struct target *target, uint16_t port)
{
	for (size_t i = 0; i < target->port_count; i++)
		if (target->ports[i] == port)
			return (int)i;
	return -1;
}

static void mark_if_traced(void *context, const struct tcp_socket *socket)
{
	const struct marking *marking = context;
	int index = index_of(marking->target, socket->local.port);

	if (index >= 0 && marking->is_traced[index])
		mark_flow(context, socket);
}

static void show_namespace(const struct hooklag_bpf *bpf, struct walk *walk, struct netns *netns,
			   struct marking *marking)
{
	bool has_traced = false;

	marking->netns_inode = netns->inode;
	memset(marking->is_traced, 0, sizeof(marking->is_traced));
	netns_read_listeners(netns);
	for (size_t i = 0; i < netns->listener_count; i++) {
		const struct tcp_socket *socket = &netns->listeners[i];
		int index = index_of(walk->target, socket->local.port);
		const struct process *holder =
			index < 0 ? NULL : walk_holder_of(walk, socket->inode, netns->inode);

		if (!holder)
			continue;

		bool is_admitted =
			admission_allows_port(walk->target, holder->pid, socket->local.port);

		namer_show(bpf, holder->pid, socket->inode);
		show(bpf, holder->pid, socket->inode,
		     is_admitted ? ADMISSION_GRANTED : ADMISSION_REFUSED);
		marking->is_traced[index] |= is_admitted;
		has_traced |= is_admitted;
	}
	if (has_traced)
		sockets_each_tcp(netns->diag, SOCKETS_OPEN_STATES, mark_if_traced, marking);
}

void older_show_everywhere(const struct hooklag_bpf *bpf, const struct target *target)
{
	struct marking marking = begin_marking(bpf);
	struct walk walk = {.target = target};

	marking.target = target;
	process_table_read(&walk.table);
	walk_open_namespaces(&walk);
	for (size_t i = 0; i < walk.namespace_count; i++)
		if (walk.namespaces[i]->diag >= 0)
			show_namespace(bpf, &walk, walk.namespaces[i], &marking);
	walk_end(&walk);
	/* A namespace may have no process that shows it. */
	bpf->bss->lacks_listener = true;
}
