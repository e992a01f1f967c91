#include "discover/edge.h"

#include <errno.h>
#include <string.h>

#include "bpf/role_events.h"
#include "discover/roles.h"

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
	       (source == FROM_ANY_BELOW || roles_of(walk->target, process->name) == ROLE_PROXY ||
		may_be_apache(process->name));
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
					return WALK_FAIL(
						walk, -E2BIG,
						"process %d listens on over %d ports; choose with --port",
						process->pid, TARGET_PORTS_MAX);
				survey->ports[survey->port_count++] = socket->local.port;
			}
		}
	}
	if (!survey->port_count)
		return WALK_FAIL(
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
	return WALK_FAIL(
		walk, -ECONNREFUSED, "nothing listens on port %u in %s network namespace%s%s; %s",
		port, target->pid || target->netns ? "that" : "this", list, used ? ")" : "",
		target->pid || target->netns
			? "give the port that the server itself listens on, not a published one"
			: "start the server first or, for a container, use --pid");
}

static int add_listeners(struct walk *walk, const struct netns *netns)
{
	struct survey *survey = walk->survey;

	note_other_ports(survey, netns);
	for (size_t p = 0; p < survey->port_count; p++) {
		size_t before = survey->listener_count;

		for (size_t i = 0; i < netns->listener_count; i++)
			if (netns->listeners[i].local.port == survey->ports[p])
				walk_add_tcp_listener(walk, netns, &netns->listeners[i], true);
		if (survey->listener_count == before)
			return fail_no_listener(walk, survey->ports[p]);
	}
	/* docker-proxy holds a published port, but a DNAT rule takes outside traffic past it. */
	for (size_t i = 0; i < survey->process_count; i++)
		if (!strcmp(survey->processes[i].name, "docker-proxy") &&
		    !roles_given(walk->target, "docker-proxy"))
			return WALK_FAIL(
				walk, -ECONNREFUSED,
				"docker-proxy holds that port for a container; use --pid with the pid from docker inspect -f '{{.State.Pid}}' NAME");
	return 0;
}

int edge_add(struct walk *walk, const struct netns *netns)
{
	int status = walk->survey->port_count ? 0 : take_ports_from_pid(walk, netns);

	return status ? status : add_listeners(walk, netns);
}
