#include "discover/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int mapping_each(pid_t pid, mapping_visitor *visit, void *context)
{
	char path[64], *line = NULL, *rest;
	size_t size = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);

	FILE *maps = fopen(path, "re");

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		struct mapping mapping = {.pid = pid, .start = strtoul(line, &rest, 16)};
		char *file = strchr(line, '/');

		mapping.end = strtoul(rest + 1, &rest, 16);
		if (!file || rest[strlen(" rw")] != 'x')
			continue;
		file[strcspn(file, "\n")] = '\0';
		file_cut_deleted(file);
		mapping.path = file;
		if (visit(context, &mapping))
			break;
	}
	free(line);
	fclose(maps);
	return 0;
}

/* RESOLVE_IN_ROOT keeps a symbolic link inside a container from leading out of it. */
int mapping_find_path(pid_t pid, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	char root_path[64];

	snprintf(root_path, sizeof(root_path), "/proc/%d/root", pid);

	int root = open(root_path, O_PATH | O_CLOEXEC);

	if (root < 0)
		return -errno;

	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	handle = handle < 0 ? -errno : handle;
	close(root);
	return handle;
}

int mapping_open_path(pid_t pid, const char *path)
{
	int handle = mapping_find_path(pid, path);

	return handle < 0 ? handle : file_reopen(handle);
}

const char *mapping_link(const struct mapping *mapping, char link[MAPPING_LINK_SIZE])
{
	snprintf(link, MAPPING_LINK_SIZE, "/proc/%d/map_files/%lx-%lx", mapping->pid,
		 mapping->start, mapping->end);
	return link;
}

int mapping_open(const struct mapping *mapping)
{
	char link[MAPPING_LINK_SIZE];
	int fd = file_open(mapping_link(mapping, link));

	/* map_files needs a capability, even for one's own processes. */
	return fd == -EPERM ? mapping_open_path(mapping->pid, mapping->path) : fd;
}
