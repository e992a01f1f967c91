/*
 * Reads the files of container engines as root. They hold secrets, and a user or a container may
 * have written them, so only names come out.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_FILE_BYTES_MAX (4 << 20)
#define CONTAINER_FOLDER_ENTRIES_MAX 16384

/*
 * Copies a name, cut to fit, if it starts with a letter or a digit and has only those, `_`, `.` and
 * `-`. Otherwise returns false, and leaves `out` as it is.
 */
bool container_keep(char *out, size_t size, const char *text, size_t length);
#define CONTAINER_KEEP(field, text, length) container_keep(field, sizeof(field), text, length)

/*
 * Each function takes a descriptor of a folder, and a path that is resolved as if that were the
 * root: no symbolic link leads out of it. Only regular files and folders are opened.
 */

/* A descriptor for reading, or a negative number. */
int container_open(int root, const char *path);

/* Visits the names in a folder until `visit` returns true, and returns whether it did. */
bool container_list(int root, const char *path, bool (*visit)(void *context, const char *name),
		    void *context);

/*
 * Visits each string and number of a JSON file, with its keys as "/Config/Labels/app". A list adds
 * no key. Returns false if the file is missing, too long or not whole.
 */
typedef void container_json_visit(void *context, const char *keys, const char *value,
				  size_t length);
bool container_read_json(int root, const char *path, container_json_visit *visit, void *context);
