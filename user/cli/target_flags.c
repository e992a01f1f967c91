#include "cli/target_flags.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool add_port(struct target *target, uint16_t port)
{
	for (size_t i = 0; i < target->port_count; i++)
		if (target->ports[i] == port)
			return true;
	if (target->port_count == TARGET_PORTS_MAX)
		return false;
	target->ports[target->port_count++] = port;
	return true;
}

const char *target_set_port(void *field, const char *value)
{
	char *end;

	do {
		value += strspn(value, " ");

		long port = strtol(value, &end, 10);

		end += strspn(end, " ");
		if (!isdigit((unsigned char)*value) || port < 1 || port > UINT16_MAX ||
		    (*end && *end != ','))
			return "a port from 1 to 65535";
		if (!add_port(field, port))
			return "at most 16 ports";
		value = end + 1;
	} while (*end);
	return NULL;
}

const char *target_set_netns(void *field, const char *value)
{
	struct target *target = field;

	if (strcasecmp(value, "any") != 0)
		return cli_set_text(&target->netns, value);
	target->netns = NULL;
	target->any_netns = true;
	return NULL;
}

const char *target_set_container(void *field, const char *value)
{
	struct target *target = field;

	if (target->container_count == TARGET_CONTAINERS_MAX)
		return "at most 16 patterns";
	target->any_netns = true;
	return cli_set_text(&target->containers[target->container_count++], value);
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

const char *target_flags_problem(const struct target *target)
{
	if (target->pid && target->netns)
		return "--pid and --netns both name a network namespace; give one of them";
	if (!target->port_count && !target->pid)
		return "no port given; say where callbacks arrive, as in --port 443, or give --pid";
	return NULL;
}
