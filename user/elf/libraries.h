/* The TLS libraries and runtimes that hooklag knows. docs/probes.md says how to add one. */
#pragma once

#include "elf/library.h"
#include "elf/sites.h"

/* A file's sites are found, and its probes placed, in this order. */
extern const struct library *const libraries[];
extern const size_t libraries_count;

/* The library that a shared object with this base name belongs to, or NULL. */
const struct library *libraries_match_file(const char *base_name);

/* The function of a built-in site, or NULL if the site's indexes are not in the table. */
const struct library_function *libraries_function_at(const struct site *site);

/* These take what elf_find_builtin found, and return NULL if the file has no such library. */
const struct library *libraries_readable_in(const struct sites *sites);
const struct library *libraries_unreadable_in(const struct sites *sites);
