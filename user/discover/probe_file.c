#include "discover/probe_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "discover/mapping.h"
#include "discover/process_files.h"
#include "discover/processes.h"

struct file_search {
	const char *path;
	int fd;
};

static bool open_if_wanted(void *context, const struct mapping *mapping)
{
	struct file_search *search = context;

	if (!strcmp(search->path,
		    strchr(search->path, '/') ? mapping->path : basename(mapping->path)))
		search->fd = mapping_open(mapping);
	return search->fd >= 0;
}

static int open_mapped(const struct survey *survey, const char *path)
{
	struct file_search search = {path, -ENOENT};

	for (size_t i = 0; path && i < survey->process_count && search.fd < 0; i++)
		mapping_each(survey->processes[i].pid, open_if_wanted, &search);
	return search.fd;
}

/* Opens the program of a process that was started from `path`, in that namespace or (0) in any. */
static int open_running(const char *path, uint32_t netns_inode)
{
	struct process_table table;
	char link[64], found[PATH_MAX];
	int fd = -ENOENT;

	process_table_read(&table);
	for (size_t i = 0; i < table.count && fd < 0; i++) {
		if ((!netns_inode || table.processes[i].netns_inode == netns_inode) &&
		    !process_files_program(table.processes[i].pid, link, found) &&
		    !strcmp(found, path))
			fd = file_open(link);
	}
	process_table_free(&table);
	return fd;
}

int probe_file_open(const struct survey *survey, const char *path)
{
	/* A mapping is named by its real path, and deployments often go through a link. */
	char *real = realpath(path, NULL);
	int fd = open_mapped(survey, path);

	if (fd < 0)
		fd = open_mapped(survey, real);
	/* The app behind an idle proxy is not in the survey. */
	if (fd < 0 && survey->netns_inode)
		fd = open_running(real ? real : path, real ? survey->netns_inode : 0);
	free(real);
	/* The last process first, because the survey lists an app after its proxy. */
	for (size_t i = survey->process_count; path[0] == '/' && i > 0 && fd < 0; i--)
		fd = mapping_open_path(survey->processes[i - 1].pid, path);
	return fd >= 0 ? fd : file_open(path);
}
