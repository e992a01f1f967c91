#include "discover/resolve.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "bpf/role_events.h"
#include "container/container.h"
#include "discover/admission.h"
#include "discover/hosted.h"
#include "discover/ports.h"
#include "discover/roles.h"

/* As with --pid, a container's ports are those of the first of these that has any. */
enum rank {
	RANK_FIRST_PROCESS,
	RANK_PROXY,
	RANK_OTHER,
};

static enum rank rank_of(const struct walk *walk, const struct hosted_listener *listener)
{
	const struct process *holder = listener->holder;
	struct container parents;

	if (!container_of(holder->parent, &parents) ||
	    strcmp(parents.id, listener->container.id) != 0)
		return RANK_FIRST_PROCESS;
	return roles_of(walk->target, holder->name) == ROLE_PROXY || may_be_apache(holder->name)
		       ? RANK_PROXY
		       : RANK_OTHER;
}

static bool is_outranked(const struct walk *walk, const struct hosted *hosted,
			 const struct hosted_listener *listener)
{
	enum rank rank = rank_of(walk, listener);

	for (size_t i = 0; i < hosted->count; i++)
		if (!strcmp(hosted->list[i].container.id, listener->container.id) &&
		    rank_of(walk, &hosted->list[i]) < rank)
			return true;
	return false;
}

static int take_ports(struct walk *walk, struct target *target, const struct hosted *hosted)
{
	char others[HOSTED_TEXT_SIZE];

	for (size_t i = 0; i < hosted->count; i++) {
		const struct hosted_listener *listener = &hosted->list[i];

		if (admission_selects(target, &listener->container) &&
		    !is_outranked(walk, hosted, listener) &&
		    !ports_add(target->ports, &target->port_count, listener->endpoint.port))
			return WALK_FAIL(
				walk, -E2BIG,
				"those containers listen on over %d ports; choose with --port",
				TARGET_PORTS_MAX);
	}
	if (target->port_count)
		return 0;
	hosted_text(others, hosted);
	return WALK_FAIL(
		walk, -ECONNREFUSED,
		"no container that matches '%s'%s listens on a TCP port; %s%s%sadd --port for one that starts later",
		TEXT_SAFE(target->containers[0]),
		target->container_count > 1 ? " or the other patterns" : "",
		*others ? "these do: " : "", others, *others ? "; name one of them, or " : "");
}

int resolve_target(struct target *target, published_listener *tell, void *context, char *error,
		   size_t error_size)
{
	struct walk walk = {.target = target, .error = error, .error_size = error_size};
	int status = 0;

	process_table_read(&walk.table);
	if (target->port_count) {
		status = published_follow(&walk, target, tell, context);
	} else if (target->container_count) {
		struct hosted hosted = hosted_find(&walk, NULL, 0);

		status = take_ports(&walk, target, &hosted);
		free(hosted.list);
	}
	walk_end(&walk);
	return status;
}
