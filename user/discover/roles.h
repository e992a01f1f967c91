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
