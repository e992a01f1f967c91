#include "discover/mounts.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "discover/mapping.h"

#define ANCESTORS_MAX 32

/* The first line that starts so, of a file of the process; or NULL. The caller frees it. */
static char *find_line(pid_t pid, const char *name, const char *start)
{
	char path[64], *line = NULL;
	bool is_found = false;
	size_t size = 0;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	FILE *file = fopen(path, "re");

	while (file && !is_found && getline(&line, &size, file) > 0)
		is_found = !strncmp(line, start, strlen(start));
	if (file)
		fclose(file);
	if (is_found)
		return line;
	free(line);
	return NULL;
}

static int mount_id_of(int fd)
{
	char name[32];

	snprintf(name, sizeof(name), "fdinfo/%d", fd);

	char *line = find_line(getpid(), name, "mnt_id:");
	int id = line ? (int)strtol(line + strlen("mnt_id:"), NULL, 10) : -1;

	free(line);
	return id;
}

static char *find_mount(pid_t pid, int id)
{
	char start[16];

	snprintf(start, sizeof(start), "%d ", id);
	return find_line(pid, "mountinfo", start);
}

static bool has_mount(pid_t pid, int id)
{
	char *line = find_mount(pid, id);
	bool is_found = line;

	free(line);
	return is_found;
}

static ino_t namespace_of(pid_t pid)
{
	struct stat file;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", pid);
	return stat(path, &file) ? 0 : file.st_ino;
}

/* The nearest ancestor outside the process's mount namespace, such as a shim; or 0. */
static pid_t supervisor_of(pid_t pid)
{
	struct process process = {.parent = pid};
	ino_t inside = namespace_of(pid);

	for (int i = 0; i < ANCESTORS_MAX && process_read(process.parent, &process); i++)
		if (namespace_of(process.pid) != inside)
			return process.pid;
	return 0;
}

static int open_if_same(pid_t root, const char *path, const struct file_identity *wanted)
{
	int handle = mapping_find_path(root, path);
	struct file_identity found;

	if (handle < 0)
		return handle;

	bool is_plain = file_identify(handle, &found) && !found.is_on_overlay;

	found.is_on_overlay = true;
	if (is_plain && file_is_untouched(&found, wanted))
		return file_reopen(handle);
	close(handle);
	return -ENOENT;
}

/* The overlay need not be mounted at the start of `path`. */
static int open_in(pid_t root, const char *layer, const char *path,
		   const struct file_identity *wanted)
{
	char whole[PATH_MAX];
	int fd = -ENOENT;

	for (path = strchr(path, '/'); path && fd < 0; path = strchr(path + 1, '/'))
		if (snprintf(whole, sizeof(whole), "%s%s", layer, path) < (int)sizeof(whole))
			fd = open_if_same(root, whole, wanted);
	return fd;
}

int mounts_open_in_layer(pid_t pid, int fd, const char *path)
{
	struct file_identity wanted;

	if (!file_identify(fd, &wanted) || !wanted.is_on_overlay)
		return -ENOENT;

	char *line = find_mount(pid, mount_id_of(fd));
	char *layers = line ? strstr(line, ",lowerdir") : NULL, *rest = NULL;
	char *upper = layers ? strstr(layers, ",upperdir=") : NULL;
	/* A layer's path is the engine's, and hooklag may be in a container itself. */
	const pid_t roots[] = {getpid(), supervisor_of(pid)};
	int found = -ENOENT;

	/* A write through the overlay may raise no event on the file in the upper layer. */
	if (upper)
		*upper = '\0';
	for (char *layer = layers ? strtok_r(layers, ",:=\n", &rest) : NULL; layer && found < 0;
	     layer = strtok_r(NULL, ",:=\n", &rest))
		for (size_t i = 0; *layer == '/' && i < ARRAY_SIZE(roots) && found < 0; i++)
			found = open_in(roots[i], layer, path, &wanted);
	free(line);
	return found;
}

struct mount_trace mounts_trace(pid_t pid, int fd)
{
	struct mount_trace trace = {.id = mount_id_of(fd), .namespace_inode = namespace_of(pid)};

	if (trace.namespace_inode == namespace_of(getpid()) || !has_mount(pid, trace.id))
		trace.namespace_inode = 0;
	return trace;
}

bool mounts_has_gone(const struct mount_trace *trace, struct process_table *table)
{
	if (!trace->namespace_inode)
		return false;
	if (!table->count)
		process_table_read(table);
	for (size_t i = 0; i < table->count; i++) {
		pid_t pid = table->processes[i].pid;

		if (namespace_of(pid) == trace->namespace_inode && has_mount(pid, trace->id))
			return false;
	}
	return true;
}
