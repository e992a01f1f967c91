#include "discover/admission.h"

#include <stdlib.h>
#include <string.h>

#include "base/time.h"
#include "container/container.h"
#include "discover/ports.h"
#include "discover/relays.h"
#include "record/container.h"

#define SEARCH_KEPT_US SECOND_US

/*
 * The last search for relays, which reads all of /proc. An engine starts a relay before the server
 * behind it, so the search holds for every process that it saw.
 */
static struct {
	const struct target *target;
	int64_t done_mono_us;
	struct relays relays;
	struct process_table seen;
} search;

static void search_again(const struct target *target)
{
	struct walk walk = {.target = target};
	uint16_t ports[TARGET_PORTS_MAX];
	size_t port_count = 0;

	for (size_t i = 0; i < target->relay_count; i++)
		ports_add(ports, &port_count, target->relays[i].port);
	free(search.relays.list);
	process_table_free(&search.seen);
	process_table_read(&walk.table);
	search.relays = relays_find(&walk, target->home_netns_inode, ports, port_count);
	search.seen = walk.table;
	search.target = target;
	search.done_mono_us = time_now_us(CLOCK_MONOTONIC);
	walk.table = (struct process_table){0};
	walk_end(&walk);
}

static bool has_known_relay(const struct target_relay *wanted, const struct process *process)
{
	for (size_t i = 0; i < search.relays.count; i++) {
		const struct relay *relay = &search.relays.list[i];
		uint16_t inner_port;

		if (relay->port == wanted->port && relay_leads_to(relay, process, &inner_port) &&
		    (!inner_port || inner_port == wanted->inner_port))
			return true;
	}
	return false;
}

static bool has_relay(const struct target *target, const struct target_relay *wanted,
		      const struct process *process)
{
	if (search.target == target) {
		if (has_known_relay(wanted, process))
			return true;
		if (process_find(&search.seen, process->pid) &&
		    time_now_us(CLOCK_MONOTONIC) - search.done_mono_us < SEARCH_KEPT_US)
			return false;
	}
	search_again(target);
	return has_known_relay(wanted, process);
}

bool admission_selects(const struct target *target, const struct container *container)
{
	for (size_t i = 0; i < target->container_count; i++)
		if (container_matches(container, target->containers[i]))
			return true;
	return !target->container_count;
}

/* `port` is 0 for any of the target's. */
static bool allows(const struct target *target, const struct container *container,
		   const struct process *process, uint16_t port)
{
	size_t own_count = target->port_count - target->inner_port_count;
	bool is_own = port ? ports_have(target->ports, own_count, port) : own_count;

	if (roles_relay_of(target, process->name) || !admission_selects(target, container))
		return false;
	if (is_own &&
	    (!target->home_netns_inode || process->netns_inode == target->home_netns_inode))
		return true;
	for (size_t i = 0; process->pid && i < target->relay_count; i++)
		if ((!port || target->relays[i].inner_port == port) &&
		    has_relay(target, &target->relays[i], process))
			return true;
	return false;
}

bool admission_allows_port(const struct target *target, pid_t pid, uint16_t port)
{
	struct container container = {0};
	struct process process = {0};

	if (process_read(pid, &process) && target->container_count)
		container_of(pid, &container);
	return allows(target, &container, &process, port);
}

bool admission_allows(const struct target *target, pid_t pid)
{
	return admission_allows_port(target, pid, 0);
}

/* Where some ports count only behind a relay, it matters which ones the namespace has open. */
static bool allows_open_port(const struct target *target, const struct container *container,
			     const struct process *process)
{
	struct netns netns = {0};
	bool is_allowed = false;

	netns.diag = sockets_open_process(process->pid, &netns.inode);
	netns_read_listeners(&netns);
	for (size_t i = 0; i < netns.listener_count && !is_allowed; i++)
		is_allowed = allows(target, container, process, netns.listeners[i].local.port);
	netns_close(&netns);
	return is_allowed;
}

bool admission_allows_known(const struct target *target, const struct container *container,
			    const char *process_name, uint32_t netns_inode, pid_t pid)
{
	struct process process = {.netns_inode = netns_inode};
	struct process_table table;

	/* A relay leads to a namespace, so any process there can stand for one that has gone. */
	if (target->relay_count && !process_read(pid, &process) && !process_table_read(&table)) {
		for (size_t i = 0; i < table.count && !process.pid; i++)
			if (table.processes[i].netns_inode == netns_inode)
				process = table.processes[i];
		process_table_free(&table);
	}
	snprintf(process.name, sizeof(process.name), "%s", process_name);
	if (target->inner_port_count && target->inner_port_count < target->port_count)
		return allows_open_port(target, container, &process);
	return allows(target, container, &process, 0);
}

bool admission_is_narrow(const struct target *target)
{
	return target->container_count || target->relay_count;
}

bool admission_allows_beside(const struct target *target, pid_t proxy, pid_t pid)
{
	struct container own, proxys;

	if (!target->container_count)
		return true;
	container_of(pid, &own);
	container_of(proxy, &proxys);
	return admission_selects(target, &own) ||
	       (*own.pod && !strcmp(own.pod, proxys.pod) &&
		!strcmp(own.pod_namespace, proxys.pod_namespace));
}
