#include "cli/target_flags.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "discover/ports.h"

const char *target_set_port(void *field, const char *value)
{
	struct target *target = field;
	char *end;

	do {
		value += strspn(value, " ");

		long port = strtol(value, &end, 10);

		end += strspn(end, " ");
		if (!isdigit((unsigned char)*value) || port < 1 || port > UINT16_MAX ||
		    (*end && *end != ','))
			return "a port from 1 to 65535";
		if (!ports_add(target->ports, &target->port_count, port))
			return "at most 16 ports";
		value = end + 1;
	} while (*end);
	return NULL;
}

const char *target_set_netns(void *field, const char *value)
{
	struct target *target = field;

	target->netns = NULL;
	target->any_netns = !strcasecmp(value, "any");
	return target->any_netns ? NULL : cli_set_text(&target->netns, value);
}

const char *target_set_container(void *field, const char *value)
{
	struct target *target = field;

	/* No engine allows these in a name, so such a pattern would never match. */
	if (!*value || value[strcspn(value, ", \t")])
		return "one name, pod or id, such as shop-app-1 or 'pay-*', and repeat it for more";
	if (target->container_count == TARGET_CONTAINERS_MAX)
		return "at most 16 patterns";
	target->containers[target->container_count++] = value;
	return NULL;
}

const char *target_set_pid(void *field, const char *value)
{
	if (cli_set_count(field, value) || *(int64_t *)field > INT_MAX)
		return "a process id, as ps shows it";
	return NULL;
}

const char *target_set_role(void *field, const char *value)
{
	struct target *target = field;
	struct target_role entry = {0};
	const char *equals = strrchr(value, '=');
	size_t i = 0;

	if (equals && !strcasecmp(equals + 1, "proxy"))
		entry.role = ROLE_PROXY;
	if (equals && !strcasecmp(equals + 1, "app"))
		entry.role = ROLE_APP;
	if (!entry.role || equals == value)
		return "a process name and its role, such as varnishd=proxy or caddy=app";
	snprintf(entry.name, sizeof(entry.name), "%.*s", (int)(equals - value), value);
	while (i < target->role_count && strcmp(target->roles[i].name, entry.name) != 0)
		i++;
	if (i == TARGET_ROLES_MAX)
		return "at most 16 roles";
	target->roles[i] = entry;
	target->role_count += i == target->role_count;
	return NULL;
}

const char *target_flags_finish(struct target *target)
{
	if (target->pid && (target->netns || target->any_netns))
		return "--pid and --netns both name a network namespace; give one of them";
	if (target->container_count && (target->pid || target->netns))
		return target->pid
			       ? "--pid and --container both choose the server; give one of them"
			       : "--container looks in every network namespace; leave out --netns PATH";
	if (!target->port_count && !target->pid && !target->container_count)
		return target->any_netns
			       ? "no port given; say where callbacks arrive, as in --port 443, or give --container"
			       : "no port given; say where callbacks arrive, as in --port 443, or give --pid or --container";
	target->any_netns |= target->container_count > 0;
	return NULL;
}
