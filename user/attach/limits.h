/* Limits that a container or a service puts on hooklag, under which it runs but does less. */
#pragma once

#include <stdbool.h>

#include "discover/target.h"

struct limit {
	const char *code; /* NULL ends the table */
	bool (*applies)(const struct target *target);
	bool leaves_nothing; /* to trace, now or later */
	const char *text;    /* the cause, its effect and the remedy */
};

/* Test them before starting a child process. */
extern const struct limit limits[];
