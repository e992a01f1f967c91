/*
 * A trace keeps a key for each thing that its flags name, and checks the keys by which another
 * trace could have named the servers that it finds. Whether two different patterns will both match
 * some later container cannot be known.
 */
#include "collector/claims.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "container/container.h"

/* No network namespace has this inode. */
#define EVERY_NAMESPACE 0

static void add(struct claim *claim, uint64_t key, uint16_t port, enum claim_mode mode)
{
	*ARRAY_PUSH(claim->parts, claim->count) = (struct claim_part){key, port, mode};
}

/* A namespace's inode is soon reused, and a container keeps its id when it starts again. */
static uint64_t key_of_server(const struct survey_listener *listener,
			      const struct container *container)
{
	return CLAIM_FIRST_FREE_KEY +
	       XXH64(container->id, strlen(container->id), listener->netns_inode) %
		       (CLAIM_KEY_LIMIT - CLAIM_FIRST_FREE_KEY);
}

static void keep_port(struct claim *claim, const struct survey *survey, uint16_t port)
{
	const struct target *target = survey->target;
	uint32_t netns_inode = survey->netns_inode ? survey->netns_inode : target->home_netns_inode;

	add(claim, EVERY_NAMESPACE, port,
	    netns_inode || target->container_count ? CLAIM_SHARED : CLAIM_ALONE);
	if (netns_inode)
		add(claim, netns_inode, port, CLAIM_ALONE);
	for (size_t i = 0; i < target->container_count; i++) {
		struct posted_pattern *pattern = ARRAY_PUSH(claim->patterns, claim->pattern_count);

		pattern->port = port;
		snprintf(pattern->text, sizeof(pattern->text), "%s", target->containers[i]);
	}
}

/* A trace of one namespace has that namespace's key, and so needs no other. */
static void add_server(struct claim *claim, const struct survey *survey,
		       const struct survey_listener *listener)
{
	struct claim_server server = {.port = listener->endpoint.port};

	add(claim, listener->netns_inode, server.port, CLAIM_CHECKED);
	if (!container_of(listener->pid, &server.container))
		return;
	add(claim, key_of_server(listener, &server.container), server.port,
	    survey->netns_inode ? CLAIM_CHECKED : CLAIM_ALONE);
	*ARRAY_PUSH(claim->servers, claim->server_count) = server;
}

struct claim claims_of(const struct survey *survey)
{
	const struct target *target = survey->target;
	struct claim claim = {0};

	/* A process has one lock on a byte, so a shared one must not come after one held alone. */
	for (size_t i = 0; i < target->relay_count; i++)
		add(&claim, EVERY_NAMESPACE, target->relays[i].inner_port, CLAIM_SHARED);
	for (size_t i = 0; i < target->relay_count; i++)
		keep_port(&claim, survey, target->relays[i].port);
	for (size_t i = 0; i < survey->port_count - target->inner_port_count; i++)
		keep_port(&claim, survey, survey->ports[i]);
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge)
			add_server(&claim, survey, &survey->listeners[i]);
	return claim;
}

void claims_free(struct claim *claim)
{
	free(claim->parts);
	free(claim->patterns);
	free(claim->servers);
}
