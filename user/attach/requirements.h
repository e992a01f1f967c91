/* What tracing needs of the kernel, and of this user's privileges. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/capability.h>

struct requirement {
	const char *name; /* NULL ends the table */
	bool (*passes)(void);
	bool required;
	const char *failure; /* the cause and the remedy */
};

extern const struct requirement requirements[];

bool requirements_has_capability(cap_value_t capability);

/* Checks for root's capabilities, BTF and a new enough kernel. 0, or -errno with one line. */
int requirements_check(char *error, size_t error_size);
