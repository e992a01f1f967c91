#include "discover/process_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "discover/mapping.h"
#include "elf/libraries.h"

struct file_walk {
	void (*visit)(void *context, int fd, const char *path);
	void *context;
	struct stat last; /* a file that is patched in memory has several mappings in a row */
};

static void visit_file(struct file_walk *walk, int fd, const char *path)
{
	struct stat file;

	if (fd < 0)
		return;
	if (!fstat(fd, &file) &&
	    (file.st_dev != walk->last.st_dev || file.st_ino != walk->last.st_ino)) {
		walk->last = file;
		walk->visit(walk->context, fd, path);
	}
	close(fd);
}

static bool visit_library(void *walk, const struct mapping *mapping)
{
	const struct library *library = libraries_match_file(basename(mapping->path));

	if (library && !library_is_unreadable(library))
		visit_file(walk, mapping_open(mapping), mapping->path);
	return false;
}

int process_files_program(pid_t pid, char link[64], char path[PATH_MAX])
{
	snprintf(link, 64, "/proc/%d/exe", pid);

	ssize_t length = readlink(link, path, PATH_MAX - 1);

	path[length < 0 ? 0 : length] = '\0';
	file_cut_deleted(path);
	return length < 0 ? -errno : 0;
}

int process_files_each(pid_t pid, void (*visit)(void *context, int fd, const char *path),
		       void *context)
{
	struct file_walk walk = {.visit = visit, .context = context};
	char link[64], path[PATH_MAX];
	int status = process_files_program(pid, link, path);

	if (status)
		return status;
	visit_file(&walk, file_open(link), path);
	return mapping_each(pid, visit_library, &walk);
}

bool process_files_is_32_bit(pid_t pid)
{
	unsigned char start[EI_CLASS + 1] = {0};
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);

	int fd = file_open(link);
	bool was_read = fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start);

	if (fd >= 0)
		close(fd);
	return was_read && start[EI_CLASS] == ELFCLASS32;
}

struct use_search {
	const struct file_identity *identity;
	const char *name;
	bool found;
};

static bool links_to(const char *link, const struct file_identity *identity)
{
	struct file_identity found;
	int handle = open(link, O_PATH | O_CLOEXEC);
	bool is_same =
		handle >= 0 && file_identify(handle, &found) && file_is_same(&found, identity);

	if (handle >= 0)
		close(handle);
	return is_same;
}

static bool is_sought(void *context, const struct mapping *mapping)
{
	struct use_search *search = context;
	char link[MAPPING_LINK_SIZE];

	search->found = !strcmp(basename(mapping->path), search->name) &&
			links_to(mapping_link(mapping, link), search->identity);
	return search->found;
}

bool process_files_include(pid_t pid, const struct file_identity *identity, const char *name)
{
	struct use_search search = {identity, name, false};
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return links_to(link, identity) || (!mapping_each(pid, is_sought, &search) && search.found);
}

static bool note_unreadable(void *context, const struct mapping *mapping)
{
	const struct library **found = context;
	const struct library *library = libraries_match_file(basename(mapping->path));

	if (library && library_is_unreadable(library))
		*found = library;
	return *found;
}

const struct library *process_files_unreadable_tls(pid_t pid)
{
	const struct library *found = NULL;

	mapping_each(pid, note_unreadable, &found);
	return found;
}
