#include "discover/probe_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "container/container.h"
#include "discover/admission.h"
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

static bool may_hold_probe(const struct survey *survey, const struct process *process,
			   bool is_on_host)
{
	const struct target *target = survey->target;
	struct container container;

	if (survey->netns_inode)
		return !is_on_host || process->netns_inode == survey->netns_inode;
	if (target->container_count)
		return container_of(process->pid, &container) &&
		       admission_selects(target, &container);
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].netns_inode == process->netns_inode)
			return true;
	return !is_on_host;
}

/* Opens the program of a process that was started from `path`, which may be on the host too. */
static int open_running(const struct survey *survey, const char *path, bool is_on_host)
{
	struct process_table table;
	char link[64], found[PATH_MAX];
	int fd = -ENOENT;

	process_table_read(&table);
	for (size_t i = 0; i < table.count && fd < 0; i++) {
		if (!process_files_program(table.processes[i].pid, link, found) &&
		    !strcmp(found, path) && may_hold_probe(survey, &table.processes[i], is_on_host))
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
	if (fd < 0 && survey->port_count)
		fd = open_running(survey, real ? real : path, real);
	free(real);
	/* The last process first, because the survey lists an app after its proxy. */
	for (size_t i = survey->process_count; path[0] == '/' && i > 0 && fd < 0; i--)
		fd = mapping_open_path(survey->processes[i - 1].pid, path);
	/* The host's file at that path is run by servers that no pattern selects. */
	return fd >= 0 || (survey->target && survey->target->container_count) ? fd
									      : file_open(path);
}
