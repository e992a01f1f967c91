/* Whether a process is a proxy or an app, by its name or, for Apache, by its modules. */
#pragma once

#include "discover/surveyed.h"

/* The process names that are proxies unless --role says otherwise. Ends with NULL. */
extern const char *const roles_proxy_names[];

/* What --role says of this name, or NULL. */
const struct target_role *roles_given(const struct target *target, const char *name);
enum role roles_of(const struct target *target, const char *process_name);

/* Sets `role` and `is_either`, given the pid and the name. It may read the process's files. */
void roles_find(const struct target *target, struct survey_process *process);

/* A relay holds a container's published port on the host. Its kind is what shows where that goes.
 */
enum relay_kind {
	RELAY_NONE,
	RELAY_DOCKER_PROXY, /* its flags give the container's address and port */
	RELAY_DOCKERD,	    /* its files give each container's ports */
	RELAY_PARENT,	    /* it has a child in the container's network namespace */
	RELAY_PASTA,	    /* it holds that namespace open, and its flags give the port */
	RELAY_ROOTLESSKIT,  /* a docker-proxy below it has the same port */
	RELAY_SILENT,	    /* nothing does */
};

/* A process that --role names is no relay. */
enum relay_kind roles_relay_of(const struct target *target, const char *process_name);
