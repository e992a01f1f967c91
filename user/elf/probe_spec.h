/* A probe as the user names it, in bpftrace's words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* usdt:FILE:PROVIDER:NAME or uprobe:FILE:SYMBOL, with an optional ,id=argN */
struct probe_spec {
	bool is_usdt;
	char file[4096];
	char provider[128];
	char name[512];
	int id_argument; /* or -1 */
};

/* Returns 0, or -EINVAL with one line of cause and remedy. */
int probe_spec_parse(const char *text, struct probe_spec *spec, char *error, size_t error_size);
