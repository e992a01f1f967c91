#include "discover/wide.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "discover/admission.h"
#include "discover/hosted.h"
#include "discover/ports.h"

static void add_listeners(struct walk *walk, const struct netns *netns)
{
	for (size_t i = 0; i < netns->listener_count; i++) {
		const struct tcp_socket *socket = &netns->listeners[i];

		if (!ports_have(walk->survey->ports, walk->survey->port_count, socket->local.port))
			continue;

		const struct process *holder = walk_holder_of(walk, socket->inode, netns->inode);

		if (admission_allows_port(walk->target, holder ? holder->pid : 0,
					  socket->local.port))
			walk_add_tcp_listener(walk, netns, socket, true);
	}
}

static void explain_absence(struct walk *walk)
{
	const struct target *target = walk->target;
	char *out = walk->survey->absence, where[128] = "any network namespace";

	if (target->container_count)
		snprintf(where, sizeof(where), "a container that matches '%.64s'%s",
			 TEXT_SAFE(target->containers[0]),
			 target->container_count > 1 ? " or the other patterns" : "");
	else if (target->home_netns_inode)
		snprintf(where, sizeof(where), "the container behind port %u",
			 target->relays[0].port);

	int used = snprintf(out, SURVEY_ABSENCE_SIZE, "nothing listens yet in %s", where);
	struct labels labels = {0};

	if (target->container_count)
		labels = hosted_labels(walk, target->ports, target->port_count);
	if (labels.count)
		snprintf(out + used, SURVEY_ABSENCE_SIZE - used, "; other containers do: %s",
			 LABELS_TEXT(&labels));
	free(labels.list);
}

int wide_add(struct walk *walk)
{
	walk_open_namespaces(walk);
	for (size_t i = 0; i < walk->namespace_count; i++) {
		struct netns *netns = walk->namespaces[i];

		/* Its processes have ended since they were listed. */
		if (netns->diag == -ENOENT || netns->diag == -ESRCH)
			continue;

		int status = netns->diag < 0 ? netns->diag : netns_read_listeners(netns);

		if (status)
			return WALK_FAIL(
				walk, status, "cannot list the sockets of process %d: %s; %s",
				netns->pid, strerror(-status),
				status == -EMFILE
					? "raise the limit on open files"
					: "entering its network namespace needs root, or CAP_SYS_ADMIN");
		add_listeners(walk, netns);
	}
	if (!walk->survey->listener_count)
		explain_absence(walk);
	return 0;
}
