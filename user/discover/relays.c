#include "discover/relays.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/array.h"
#include "container/container.h"
#include "discover/config.h"
#include "discover/forwards.h"
#include "discover/hosts.h"
#include "discover/ports.h"

static void read_flags(struct relay *relay)
{
	char *words = config_command_line(relay->pid);

	if (words && relay->kind == RELAY_PASTA)
		relay->inner_port = forwards_of_pasta(words, relay->port);
	else if (words)
		relay->inner_port =
			forwards_of_docker_proxy(words, relay->port, &relay->inner_address);
	free(words);
}

static uint32_t netns_of_child(const struct process_table *table, const struct relay *relay)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->processes[i].parent == relay->pid &&
		    table->processes[i].netns_inode != relay->netns_inode)
			return table->processes[i].netns_inode;
	return 0;
}

static bool is_netns(const struct process_table *table, uint64_t inode)
{
	for (size_t i = 0; i < table->count; i++)
		if (table->processes[i].netns_inode == inode)
			return true;
	return false;
}

/* A descriptor's link shows a named namespace only by its path, so each is asked for its inode. */
static uint32_t netns_held_open(const struct process_table *table, const struct relay *relay)
{
	char path[64];
	struct stat own;
	uint32_t found = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", relay->pid);

	DIR *folder = stat("/proc/thread-self/ns/net", &own) ? NULL : opendir(path);

	for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
		struct statx file;

		if (!statx(dirfd(folder), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO, &file) &&
		    makedev(file.stx_dev_major, file.stx_dev_minor) == own.st_dev &&
		    file.stx_ino != relay->netns_inode && is_netns(table, file.stx_ino))
			found = file.stx_ino;
	}
	if (folder)
		closedir(folder);
	return found;
}

static struct relay relay_from(const struct walk *walk, const struct process *process,
			       uint32_t netns_inode, uint16_t port)
{
	struct relay relay = {.kind = roles_relay_of(walk->target, process->name),
			      .port = port,
			      .pid = process->pid,
			      .netns_inode = netns_inode};

	memcpy(relay.name, process->name, sizeof(relay.name));
	if (relay.kind == RELAY_DOCKER_PROXY || relay.kind == RELAY_PASTA)
		read_flags(&relay);
	if (relay.kind == RELAY_PARENT)
		relay.inner_netns_inode = netns_of_child(&walk->table, &relay);
	if (relay.kind == RELAY_PASTA)
		relay.inner_netns_inode = netns_held_open(&walk->table, &relay);
	return relay;
}

static void pass_to_docker_proxy(const struct walk *walk, struct relay *outer)
{
	for (size_t i = 0; i < walk->table.count; i++) {
		const struct process *process = &walk->table.processes[i];

		if (roles_relay_of(walk->target, process->name) != RELAY_DOCKER_PROXY ||
		    !process_descends_from(&walk->table, process, outer->pid))
			continue;

		struct relay inner = relay_from(walk, process, process->netns_inode, outer->port);

		if (inner.inner_port) {
			*outer = inner;
			return;
		}
	}
}

static bool holds_other_ports(struct process *process, const struct netns *netns, uint16_t port)
{
	for (size_t i = 0; i < netns->listener_count; i++)
		if (netns->listeners[i].local.port != port &&
		    process_holds(process, netns->listeners[i].inode, PROCESS_ALL_FDS))
			return true;
	return false;
}

static void add_held(struct relays *relays, struct walk *walk, struct process *process,
		     struct netns *netns, const uint16_t *ports, size_t port_count)
{
	netns_read_listeners(netns);
	for (size_t i = 0; i < netns->listener_count; i++) {
		uint16_t port = netns->listeners[i].local.port;

		if (!ports_have(ports, port_count, port) ||
		    !process_holds(process, netns->listeners[i].inode, PROCESS_ALL_FDS))
			continue;

		struct relay *relay = ARRAY_PUSH(relays->list, relays->count);

		*relay = relay_from(walk, process, netns->inode, port);
		relay->has_other_ports = holds_other_ports(process, netns, port);
		if (relay->kind == RELAY_ROOTLESSKIT)
			pass_to_docker_proxy(walk, relay);
	}
}

struct relays relays_find(struct walk *walk, uint32_t netns_inode, const uint16_t *ports,
			  size_t port_count)
{
	struct relays relays = {0};

	for (size_t i = 0; i < walk->table.count; i++) {
		struct process *process = &walk->table.processes[i];

		if (!roles_relay_of(walk->target, process->name))
			continue;

		/* rootlessport enters its container to start a child, and may not come back. */
		struct process thread = process_second_thread(process);

		if (!netns_inode || thread.netns_inode == netns_inode)
			add_held(&relays, walk, process, walk_namespace_of(walk, &thread), ports,
				 port_count);
	}
	return relays;
}

static uint16_t ask_docker_files(const struct relay *relay, const struct process *process)
{
	struct container container;
	uint16_t inner_port = 0;
	char path[64];

	if (!container_of(process->pid, &container))
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/root", relay->pid);

	int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char *words = config_command_line(relay->pid);

	if (root >= 0) {
		inner_port = forwards_of_dockerd(words, root, container.id, relay->port);
		close(root);
	}
	free(words);
	return inner_port;
}

bool relay_leads_to(const struct relay *relay, const struct process *process, uint16_t *inner_port)
{
	struct process now;

	*inner_port = relay->inner_port;
	if (process->netns_inode == relay->netns_inode || !process_read(relay->pid, &now) ||
	    strcmp(now.name, relay->name) != 0)
		return false;
	if (relay->kind == RELAY_DOCKERD) {
		*inner_port = ask_docker_files(relay, process);
		return *inner_port;
	}
	if (relay->kind == RELAY_DOCKER_PROXY)
		return relay->inner_port &&
		       !endpoint_is_loopback(&(struct endpoint){.address = relay->inner_address}) &&
		       process_outer_netns(process) == relay->netns_inode &&
		       hosts_has_address(process->pid, &relay->inner_address);
	return process->netns_inode == relay->inner_netns_inode;
}
