/*
 * A trace keeps a key for each thing that its flags name, and checks the keys by which another
 * trace could have named the servers that it finds. Whether two different patterns will both match
 * some later container cannot be known.
 */
#include "collector/claims.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "discover/container.h"
#include "record/container.h"

/* No network namespace has this inode. */
#define EVERY_NAMESPACE 0

static void add(struct claim *claim, uint64_t key, uint16_t port, enum claim_mode mode)
{
	*ARRAY_PUSH(claim->parts, claim->count) = (struct claim_part){key, port, mode};
}

static uint64_t key_of(const char *text, uint64_t seed)
{
	return CLAIM_FIRST_FREE_KEY +
	       XXH64(text, strlen(text), seed) % (CLAIM_KEY_LIMIT - CLAIM_FIRST_FREE_KEY);
}

static uint64_t key_of_pattern(const char *pattern)
{
	return key_of(pattern, 0);
}

/* A namespace's inode is soon reused, and a container keeps its id when it starts again. */
static uint64_t key_of_server(const struct survey_listener *listener,
			      const struct container *container)
{
	return key_of(container->id, listener->netns_inode);
}

static void keep_port(struct claim *claim, const struct survey *survey, uint16_t port)
{
	const struct target *target = survey->target;
	uint32_t netns_inode = survey->netns_inode ? survey->netns_inode : target->home_netns_inode;

	add(claim, EVERY_NAMESPACE, port,
	    netns_inode || target->container_count ? CLAIM_SHARED : CLAIM_ALONE);
	if (netns_inode)
		add(claim, netns_inode, port, CLAIM_ALONE);
	for (size_t i = 0; i < target->container_count; i++)
		add(claim, key_of_pattern(target->containers[i]), port, CLAIM_ALONE);
}

/* The patterns that are the name itself, or its start and a star. */
static void check_patterns(struct claim *claim, const char *name, uint16_t port)
{
	char pattern[CONTAINER_LABEL_SIZE + 1];

	for (int length = 0; *name && length <= (int)strlen(name); length++) {
		snprintf(pattern, sizeof(pattern), "%.*s*", length, name);
		add(claim, key_of_pattern(pattern), port, CLAIM_CHECKED);
	}
	if (*name)
		add(claim, key_of_pattern(name), port, CLAIM_CHECKED);
}

static void check_server(struct claim *claim, const struct survey_listener *listener)
{
	uint16_t port = listener->endpoint.port;
	char label[CONTAINER_LABEL_SIZE];
	struct container container;

	add(claim, listener->netns_inode, port, CLAIM_CHECKED);
	if (!container_of(listener->pid, &container))
		return;
	add(claim, key_of_server(listener, &container), port, CLAIM_CHECKED);
	check_patterns(claim, container.name, port);
	check_patterns(claim, container.pod, port);
	check_patterns(claim, container_label(&container, label), port);
}

struct claim claims_of(const struct survey *survey)
{
	const struct target *target = survey->target;
	struct claim claim = {0};
	struct container container;

	/* A process has one lock on a byte, so a shared one must not come after one held alone. */
	for (size_t i = 0; i < target->relay_count; i++)
		add(&claim, EVERY_NAMESPACE, target->relays[i].inner_port, CLAIM_SHARED);
	for (size_t i = 0; i < target->relay_count; i++)
		keep_port(&claim, survey, target->relays[i].port);
	for (size_t i = 0; i < survey->port_count - target->inner_port_count; i++)
		keep_port(&claim, survey, survey->ports[i]);
	for (size_t i = 0; target->any_netns && i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];

		if (listener->is_edge && container_of(listener->pid, &container))
			add(&claim, key_of_server(listener, &container), listener->endpoint.port,
			    CLAIM_ALONE);
	}
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge)
			check_server(&claim, &survey->listeners[i]);
	return claim;
}
