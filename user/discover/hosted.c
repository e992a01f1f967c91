#include "discover/hosted.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "container/container.h"
#include "discover/ports.h"
#include "discover/roles.h"

#define TAIL_SIZE sizeof(" and 1000000 more")

struct hosted hosted_find(struct walk *walk, const uint16_t *ports, size_t port_count)
{
	struct hosted hosted = {0};

	walk_open_namespaces(walk);
	for (size_t n = 0; n < walk->namespace_count; n++) {
		struct netns *netns = walk->namespaces[n];

		netns_read_listeners(netns);
		for (size_t i = 0; i < netns->listener_count; i++) {
			const struct tcp_socket *socket = &netns->listeners[i];
			struct hosted_listener found = {.endpoint = socket->local};

			if (port_count && !ports_have(ports, port_count, socket->local.port))
				continue;
			found.holder = walk_holder_of(walk, socket->inode, netns->inode);
			if (found.holder && !roles_relay_of(walk->target, found.holder->name) &&
			    container_of(found.holder->pid, &found.container))
				*ARRAY_PUSH(hosted.list, hosted.count) = found;
		}
	}
	return hosted;
}

static struct labels labels_of(const struct hosted *hosted)
{
	struct labels labels = {0};

	for (size_t i = 0; i < hosted->count; i++)
		labels_add(&labels, &hosted->list[i].container);
	return labels;
}

struct labels hosted_labels(struct walk *walk, const uint16_t *ports, size_t port_count)
{
	struct hosted hosted = hosted_find(walk, ports, port_count);
	struct labels labels = labels_of(&hosted);

	free(hosted.list);
	return labels;
}

static const char *ports_of(char out[PORTS_TEXT_SIZE], const struct hosted *hosted,
			    const char *wanted)
{
	char label[CONTAINER_LABEL_SIZE];
	uint16_t ports[TARGET_PORTS_MAX];
	size_t count = 0;

	for (size_t i = 0; i < hosted->count; i++)
		if (!strcmp(container_label(&hosted->list[i].container, label), wanted))
			ports_add(ports, &count, hosted->list[i].endpoint.port);
	return ports_text(out, ports, count);
}

char *hosted_text(char out[HOSTED_TEXT_SIZE], const struct hosted *hosted)
{
	struct labels labels = labels_of(hosted);
	size_t used = 0, shown = 0;
	char ports[PORTS_TEXT_SIZE];

	*out = '\0';
	for (; shown < labels.count; shown++) {
		size_t room = HOSTED_TEXT_SIZE - TAIL_SIZE - used;
		size_t length = snprintf(out + used, room, "%s%s (%s)", shown ? ", " : "",
					 TEXT_SAFE(labels.list[shown]),
					 ports_of(ports, hosted, labels.list[shown]));

		if (length >= room)
			break;
		used += length;
	}
	if (shown < labels.count)
		snprintf(out + used, HOSTED_TEXT_SIZE - used, "%s%zu more", shown ? " and " : "",
			 labels.count - shown);
	free(labels.list);
	return out;
}
