#include "discover/published.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "container/container.h"
#include "discover/admission.h"
#include "discover/hosted.h"
#include "discover/ports.h"
#include "discover/relays.h"

#define TEXT_SIZE 768

/* Where one relay leads. */
struct lead {
	const struct relay *relay;
	const struct process
		*server; /* in the container, and if possible one that listens; or NULL */
	struct container container;
	uint16_t ports[TARGET_PORTS_MAX]; /* those that the container has open to the outside */
	size_t port_count;
	uint16_t inner_port; /* or 0 */
	bool is_inferred;
};

static void look_inside(struct walk *walk, struct lead *lead)
{
	struct netns *netns = walk_namespace_of(walk, lead->server);

	netns_read_listeners(netns);
	for (size_t i = 0; i < netns->listener_count; i++) {
		const struct tcp_socket *socket = &netns->listeners[i];
		const struct process *holder = walk_holder_of(walk, socket->inode, netns->inode);

		if (!holder || roles_relay_of(walk->target, holder->name) ||
		    (endpoint_is_loopback(&socket->local) &&
		     socket->local.port != lead->inner_port))
			continue;
		ports_add(lead->ports, &lead->port_count, socket->local.port);
		if (!lead->inner_port || socket->local.port == lead->inner_port)
			lead->server = holder;
	}
	container_of(lead->server->pid, &lead->container);
	lead->is_inferred =
		!lead->inner_port && lead->port_count == 1 && !lead->relay->has_other_ports;
	if (lead->is_inferred)
		lead->inner_port = lead->ports[0];
}

static struct lead lead_of(struct walk *walk, const struct relay *relay)
{
	struct lead lead = {.relay = relay, .inner_port = relay->inner_port};

	for (size_t i = 0; i < walk->table.count && !*lead.container.name; i++) {
		const struct process *process = &walk->table.processes[i];
		const struct process *parent = process_find(&walk->table, process->parent);
		uint16_t inner_port;

		/* Each container has a first process, whose parent is outside it. */
		if ((parent && parent->netns_inode == process->netns_inode) ||
		    !relay_leads_to(relay, process, &inner_port))
			continue;
		lead.server = process;
		lead.inner_port = inner_port;
		container_of(process->pid, &lead.container);
	}
	if (lead.server)
		look_inside(walk, &lead);
	else if (relay->kind != RELAY_DOCKER_PROXY) /* passt, for one, leads to a virtual machine */
		lead.inner_port = 0;
	return lead;
}

/* The flag that selects the lead's server. */
static const char *flag_for(char out[TEXT_SIZE], const struct lead *lead)
{
	char label[CONTAINER_LABEL_SIZE];

	if (*container_label(&lead->container, label))
		snprintf(out, TEXT_SIZE, "--container %.200s", TEXT_SAFE(label));
	else
		snprintf(out, TEXT_SIZE, "--pid %d", lead->server->pid);
	return out;
}

static const char *name_of(char out[CONTAINER_LABEL_SIZE], const struct lead *lead)
{
	char label[CONTAINER_LABEL_SIZE];

	if (*container_label(&lead->container, label))
		return text_safe(out, CONTAINER_LABEL_SIZE, label);
	if (!lead->server)
		return "a container that is not running";
	snprintf(out, CONTAINER_LABEL_SIZE, "the network namespace of process %d",
		 lead->server->pid);
	return out;
}

static int explain_unknown_container(struct walk *walk, const struct relay *relay)
{
	struct hosted hosted = hosted_find(walk, &relay->port, 1);
	char others[HOSTED_TEXT_SIZE], label[CONTAINER_LABEL_SIZE] = "NAME", port[8] = "N";

	if (!hosted.count)
		hosted = hosted_find(walk, NULL, 0);
	if (hosted.count) {
		container_label(&hosted.list[0].container, label);
		snprintf(port, sizeof(port), "%u", hosted.list[0].endpoint.port);
	}
	hosted_text(others, &hosted);
	free(hosted.list);
	return WALK_FAIL(
		walk, -EREMOTE,
		"%s holds port %u for a container, and does not show which; %s%s%sgive the container and its own port, as in --container %s --port %s, or its server's pid to --pid",
		relay->name, relay->port, *others ? "these listen: " : "", others,
		*others ? "; " : "", TEXT_SAFE(label), port);
}

static int explain_failure(struct walk *walk, const struct lead *lead)
{
	char name[CONTAINER_LABEL_SIZE], flag[TEXT_SIZE];
	const struct relay *relay = lead->relay;

	if (!lead->server)
		return explain_unknown_container(walk, relay);
	if (!lead->port_count)
		return WALK_FAIL(
			walk, -ECONNREFUSED,
			"%s holds port %u for %s, where nothing listens yet; start its server first, or use %s and --port with the server's own port",
			relay->name, relay->port, name_of(name, lead), flag_for(flag, lead));
	return WALK_FAIL(
		walk, -EREMOTE,
		"%s holds port %u for %s, and does not show to which port it leads; that has %s open; choose, as in %s --port %u",
		relay->name, relay->port, name_of(name, lead),
		PORTS_TEXT(lead->ports, lead->port_count), flag_for(flag, lead), lead->ports[0]);
}

static void describe(char out[TEXT_SIZE], const struct lead *lead)
{
	char name[CONTAINER_LABEL_SIZE];

	snprintf(
		out, TEXT_SIZE,
		lead->is_inferred
			? "%s holds port %u for %s, whose only open port is %u; that is traced, there and in any container that takes its place"
			: "%s passes port %u to %s, on port %u; that is traced, there and in any container that takes its place",
		lead->relay->name, lead->relay->port, name_of(name, lead), lead->inner_port);
}

static bool is_followed(const struct target *target, uint16_t port, uint16_t inner_port)
{
	for (size_t i = 0; i < target->relay_count; i++)
		if (target->relays[i].port == port && target->relays[i].inner_port == inner_port)
			return true;
	return false;
}

static int add_relay(struct walk *walk, struct target *target, const struct lead *lead)
{
	size_t before = target->port_count;

	if (target->relay_count == TARGET_PORTS_MAX ||
	    !ports_add(target->ports, &target->port_count, lead->inner_port))
		return WALK_FAIL(walk, -E2BIG,
				 "with the ports in the containers there are over %d; give fewer",
				 TARGET_PORTS_MAX);
	target->inner_port_count += target->port_count - before;
	target->relays[target->relay_count++] =
		(struct target_relay){lead->relay->port, lead->inner_port};
	return 0;
}

/* Leaves in `target` the ports of one namespace that have a server of their own. False if one has
 * no listener. */
static bool keep_served_ports(struct walk *walk, struct target *target, const struct netns *home)
{
	const struct target typed = *target;

	target->port_count = 0;
	for (size_t p = 0; p < typed.port_count; p++) {
		bool listens = false;

		for (size_t i = 0; i < home->listener_count; i++) {
			if (home->listeners[i].local.port != typed.ports[p])
				continue;

			const struct process *holder =
				walk_holder_of(walk, home->listeners[i].inode, home->inode);

			listens = true;
			if (!holder || !roles_relay_of(target, holder->name))
				ports_add(target->ports, &target->port_count, typed.ports[p]);
		}
		if (!listens) {
			*target = typed;
			return false;
		}
	}
	return true;
}

static int follow_at_home(struct walk *walk, struct target *target, published_listener *tell,
			  void *context)
{
	uint32_t inode;
	int diag = sockets_open_target(target, &inode), status = 0;

	if (diag < 0)
		return 0;

	const struct netns *home = walk_add_namespace(walk, inode, diag);
	struct relays relays = relays_find(walk, inode, target->ports, target->port_count);
	char text[TEXT_SIZE];

	if (!relays.count || !keep_served_ports(walk, target, home)) {
		free(relays.list);
		return 0;
	}
	target->any_netns = true;
	target->home_netns_inode = inode;
	target->netns = NULL;
	target->pid = 0;
	for (size_t i = 0; i < relays.count && !status; i++) {
		struct lead lead = lead_of(walk, &relays.list[i]);

		if (lead.inner_port && is_followed(target, lead.relay->port, lead.inner_port))
			continue;
		status = lead.inner_port ? add_relay(walk, target, &lead)
					 : explain_failure(walk, &lead);
		describe(text, &lead);
		if (!status && tell)
			tell(context, true, text);
	}
	free(relays.list);
	return status;
}

/* Whether the target wants nothing of where it leads, or has that already. */
static bool adds_nothing(const struct target *target, const struct lead *lead)
{
	return (lead->server && !admission_selects(target, &lead->container)) ||
	       ports_have(target->ports, target->port_count - target->inner_port_count,
			  lead->inner_port) ||
	       (lead->inner_port && is_followed(target, lead->relay->port, lead->inner_port));
}

/* Other servers may have the port too, so a relay that cannot be followed ends nothing. */
static void follow_anywhere(struct walk *walk, struct target *target, published_listener *tell,
			    void *context)
{
	struct relays relays = relays_find(walk, 0, target->ports, target->port_count);
	uint16_t told[TARGET_PORTS_MAX];
	size_t told_count = 0;
	char text[TEXT_SIZE];

	for (size_t i = 0; i < relays.count; i++) {
		struct lead lead = lead_of(walk, &relays.list[i]);
		uint16_t port = lead.relay->port;

		if (adds_nothing(target, &lead) ||
		    (!lead.inner_port && ports_have(told, told_count, port)))
			continue;

		int status = lead.inner_port ? add_relay(walk, target, &lead)
					     : explain_failure(walk, &lead);

		describe(text, &lead);
		ports_add(told, &told_count, port);
		if (tell)
			tell(context, !status, status ? walk->error : text);
	}
	free(relays.list);
}

int published_follow(struct walk *walk, struct target *target, published_listener *tell,
		     void *context)
{
	if (!target->any_netns)
		return follow_at_home(walk, target, tell, context);
	follow_anywhere(walk, target, tell, context);
	return 0;
}

void published_warn_if_missed(const struct target *target, pid_t pid, uint16_t port)
{
	struct walk walk = {.target = target};
	char name[CONTAINER_LABEL_SIZE];
	struct process process;

	if (target->home_netns_inode || !process_read(pid, &process) ||
	    !roles_relay_of(target, process.name))
		return;
	process_table_read(&walk.table);

	struct relays relays =
		relays_find(&walk, process_second_thread(&process).netns_inode, &port, 1);

	/* Docker has one relay for IPv4 and one for IPv6. The first speaks for both. */
	if (relays.count && relays.list[0].pid == pid) {
		struct lead lead = lead_of(&walk, &relays.list[0]);

		if (lead.server && lead.inner_port && !adds_nothing(target, &lead))
			fprintf(stderr,
				"hooklag: %s now passes port %u to %s, on port %u, which is not traced; start the trace again, or add --port %u\n",
				process.name, port, name_of(name, &lead), lead.inner_port,
				lead.inner_port);
	}
	free(relays.list);
	walk_end(&walk);
}
