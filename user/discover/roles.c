#include "discover/roles.h"

#include <string.h>

#include "base/array.h"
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

enum relay_kind roles_relay_of(const struct target *target, const char *process_name)
{
	/* pasta is a link to passt, and either starts again from a faster build if it can. */
	static const struct {
		const char *name;
		enum relay_kind kind;
	} relays[] = {
		{"docker-proxy", RELAY_DOCKER_PROXY},
		{"dockerd", RELAY_DOCKERD},
		{"conmon", RELAY_PARENT},
		{"rootlessport", RELAY_PARENT},
		{"pasta", RELAY_PASTA},
		{"pasta.avx2", RELAY_PASTA},
		{"passt.avx2", RELAY_PASTA},
		{"rootlesskit", RELAY_ROOTLESSKIT},
		{"slirp4netns", RELAY_SILENT},
		{"crio", RELAY_SILENT},
	};

	for (size_t i = 0; i < ARRAY_SIZE(relays); i++)
		if (!strcmp(relays[i].name, process_name))
			return roles_given(target, process_name) ? RELAY_NONE : relays[i].kind;
	return RELAY_NONE;
}
