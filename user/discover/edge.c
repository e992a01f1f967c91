#include "discover/edge.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "bpf/role_events.h"
#include "discover/hosted.h"
#include "discover/ports.h"
#include "discover/roles.h"

static bool has_port(const struct survey *survey, uint16_t port)
{
	return ports_have(survey->ports, survey->port_count, port);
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
	return process_descends_from(&walk->table, process, (pid_t)walk->target->pid) &&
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

static const char *advise(struct walk *walk, uint16_t port, char *out, size_t size)
{
	if (walk->target->pid || walk->target->netns)
		return "give the port that the server itself listens on, not a published one";

	struct labels labels = hosted_labels(walk, &port, 1);

	if (labels.count)
		snprintf(out, size, "it is open in %s; add --container %s%s", LABELS_TEXT(&labels),
			 TEXT_SAFE(labels.list[0]),
			 labels.count > 1 ? ", or --netns any for them all" : "");
	free(labels.list);
	return labels.count
		       ? out
		       : "start the server first or, for a container, use --container or --pid";
}

static int fail_no_listener(struct walk *walk, const struct netns *netns, uint16_t port)
{
	const struct target *target = walk->target;
	char list[160] = "", advice[512];
	uint16_t others[TARGET_PORTS_MAX];
	size_t other_count = 0, used = 0;

	for (size_t i = 0; i < netns->listener_count; i++)
		if (!has_port(walk->survey, netns->listeners[i].local.port))
			ports_add(others, &other_count, netns->listeners[i].local.port);
	for (size_t i = 0; i < other_count; i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%u",
				 used ? ", " : " (other ports: ", others[i]);
	return WALK_FAIL(walk, -ECONNREFUSED,
			 "nothing listens on port %u in %s network namespace%s%s; %s", port,
			 target->pid || target->netns ? "that" : "this", list, used ? ")" : "",
			 advise(walk, port, advice, sizeof(advice)));
}

static int add_listeners(struct walk *walk, const struct netns *netns)
{
	struct survey *survey = walk->survey;

	for (size_t p = 0; p < survey->port_count; p++) {
		size_t before = survey->listener_count;

		for (size_t i = 0; i < netns->listener_count; i++)
			if (netns->listeners[i].local.port == survey->ports[p])
				walk_add_tcp_listener(walk, netns, &netns->listeners[i], true);
		if (survey->listener_count == before)
			return fail_no_listener(walk, netns, survey->ports[p]);
	}
	/* A DNAT rule takes outside traffic past most relays, and the others read no request. */
	for (size_t i = 0; i < survey->process_count; i++)
		if (roles_relay_of(walk->target, survey->processes[i].name))
			return WALK_FAIL(
				walk, -ECONNREFUSED,
				"%s holds that port for a container; give that port alone, as in --port %u, or the server's own pid to --pid",
				survey->processes[i].name, survey->ports[0]);
	return 0;
}

int edge_add(struct walk *walk, const struct netns *netns)
{
	int status = walk->survey->port_count ? 0 : take_ports_from_pid(walk, netns);

	return status ? status : add_listeners(walk, netns);
}
