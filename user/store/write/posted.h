/*
 * Shows a trace's --container patterns to the other traces of its database. They are spelt out by
 * where its locks lie, so they end with the process, and cross pid namespaces and mounts.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* No lock of a claim's parts lies this far out. */
#define POSTED_FIRST_BYTE (3LL << 61)

struct posted_pattern {
	uint16_t port;
	char text[254];
};

/* Those for which there is no room are left out. */
void posted_write(int fd, const struct posted_pattern *patterns, size_t count);

/* Visits other processes' patterns until `visit` returns true, and returns whether it did. */
typedef bool posted_visit(void *context, const struct posted_pattern *pattern, pid_t holder);
bool posted_each(int fd, posted_visit *visit, void *context);
