/* Reduces a request's target to a path that is safe to keep. docs/protocols.md has the rules. */
#pragma once

#include <stddef.h>

/*
 * Writes the path, without anything of a URL that can carry a credential: its user and password,
 * the parameters of its segments, its query. `path` needs `length` bytes. Returns its length.
 */
size_t target_path(char *path, const char *target, size_t length);
