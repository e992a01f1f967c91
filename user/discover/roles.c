#include "discover/roles.h"

#include <string.h>

#include "discover/apache.h"

const char *const roles_proxy_names[] = {"nginx", "openresty", "haproxy", "caddy",
					 "envoy", "traefik",   NULL};

const struct target_role *roles_given(const struct target *target, const char *name)
{
	for (size_t i = 0; i < target->role_count; i++)
		if (!strcmp(target->roles[i].name, name))
			return &target->roles[i];
	return NULL;
}

enum role roles_of(const struct target *target, const char *process_name)
{
	const struct target_role *given = roles_given(target, process_name);

	if (given)
		return given->role;
	for (const char *const *name = roles_proxy_names; *name; name++)
		if (!strcmp(*name, process_name))
			return ROLE_PROXY;
	return ROLE_APP;
}

void roles_find(const struct target *target, struct survey_process *process)
{
	bool is_open = may_be_apache(process->name) && !roles_given(target, process->name);
	enum apache_kind kind = is_open ? apache_read_modules(process->pid).kind : APACHE_UNKNOWN;

	process->role = kind == APACHE_PROXY ? ROLE_PROXY : roles_of(target, process->name);
	process->is_either = kind == APACHE_EITHER;
}
