/* The files that surveyed processes have mapped. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "discover/processes.h"
#include "discover/survey.h"
#include "elf/inspect.h"

#define DELETED " (deleted)"
#define MAPPING_LINK_SIZE 96

/* Libraries that may hold OpenSSL's functions or PHP's probes. */
static const char *const probed_libraries[] = {
	"libssl.so*", "libssl-*.so*", "libboringssl*", "libnode.so*", "libphp*", "_ssl.*.so",
};

static const struct {
	const char *library, *name;
} foreign_tls[] = {
	{"libjvm.so", "Java"},	       {"libgnutls.so*", "GnuTLS"},    {"libssl3.so", "NSS"},
	{"libwolfssl.so*", "wolfSSL"}, {"libmbedtls.so*", "Mbed TLS"}, {"librustls*", "rustls"},
};

struct mapping {
	pid_t pid;
	const char *path; /* as it was when mapped */
	unsigned long start, end;
};

/* Returns true to end the walk. */
typedef bool mapping_visitor(void *context, const struct mapping *mapping);

void survey_cut_deleted(char *path)
{
	size_t length = strlen(path);

	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
}

/* Visits the executable mappings of files. Returns 0 or -errno. */
static int each_mapping(pid_t pid, mapping_visitor *visit, void *context)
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
		survey_cut_deleted(file);
		mapping.path = file;
		if (visit(context, &mapping))
			break;
	}
	free(line);
	fclose(maps);
	return 0;
}

static int open_regular(const char *path)
{
	return file_reopen(open(path, O_PATH | O_CLOEXEC));
}

/* A link inside a container must not lead out of it. */
static int open_as_seen_by(pid_t pid, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
	char root_path[64];

	snprintf(root_path, sizeof(root_path), "/proc/%d/root", pid);

	int root = open(root_path, O_PATH | O_CLOEXEC);

	if (root < 0)
		return -errno;

	int fd = file_reopen((int)syscall(SYS_openat2, root, path, &how, sizeof(how)));

	close(root);
	return fd;
}

static const char *link_of(const struct mapping *mapping, char link[MAPPING_LINK_SIZE])
{
	snprintf(link, MAPPING_LINK_SIZE, "/proc/%d/map_files/%lx-%lx", mapping->pid,
		 mapping->start, mapping->end);
	return link;
}

static int open_mapping(const struct mapping *mapping)
{
	char link[MAPPING_LINK_SIZE];
	int fd = open_regular(link_of(mapping, link));

	/* map_files needs a capability, even for one's own processes. */
	return fd == -EPERM ? open_as_seen_by(mapping->pid, mapping->path) : fd;
}

static bool is_named(const struct mapping *mapping, const char *pattern)
{
	return !fnmatch(pattern, basename(mapping->path), 0);
}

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
	for (size_t i = 0; i < ARRAY_SIZE(probed_libraries); i++)
		if (is_named(mapping, probed_libraries[i]))
			visit_file(walk, open_mapping(mapping), mapping->path);
	return false;
}

/* Gives the link that opens a process's program, and the path that it was started from. */
static int read_program(pid_t pid, char link[64], char path[PATH_MAX])
{
	snprintf(link, 64, "/proc/%d/exe", pid);

	ssize_t length = readlink(link, path, PATH_MAX - 1);

	path[length < 0 ? 0 : length] = '\0';
	survey_cut_deleted(path);
	return length < 0 ? -errno : 0;
}

int survey_files(pid_t pid, void (*visit)(void *context, int fd, const char *path), void *context)
{
	struct file_walk walk = {.visit = visit, .context = context};
	char link[64], path[PATH_MAX];
	int status = read_program(pid, link, path);

	if (status)
		return status;
	visit_file(&walk, open_regular(link), path);
	return each_mapping(pid, visit_library, &walk);
}

bool survey_is_32_bit(pid_t pid)
{
	unsigned char start[EI_CLASS + 1] = {0};
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);

	int fd = open_regular(link);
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
			links_to(link_of(mapping, link), search->identity);
	return search->found;
}

bool survey_uses_file(pid_t pid, const struct file_identity *identity, const char *name)
{
	struct use_search search = {identity, name, false};
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return links_to(link, identity) || (!each_mapping(pid, is_sought, &search) && search.found);
}

struct file_search {
	const char *path;
	int fd;
};

static bool open_if_wanted(void *context, const struct mapping *mapping)
{
	struct file_search *search = context;

	if (!strcmp(search->path,
		    strchr(search->path, '/') ? mapping->path : basename(mapping->path)))
		search->fd = open_mapping(mapping);
	return search->fd >= 0;
}

static int open_mapped(const struct survey *survey, const char *path)
{
	struct file_search search = {path, -ENOENT};

	for (size_t i = 0; path && i < survey->process_count && search.fd < 0; i++)
		each_mapping(survey->processes[i].pid, open_if_wanted, &search);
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
		    !read_program(table.processes[i].pid, link, found) && !strcmp(found, path))
			fd = open_regular(link);
	}
	process_table_free(&table);
	return fd;
}

int survey_open_probe_file(const struct survey *survey, const char *path)
{
	/* A mapping is named by its real path, and deployments often go through a link. */
	char *real = realpath(path, NULL);
	int fd = open_mapped(survey, path);

	if (fd < 0)
		fd = open_mapped(survey, real);
	/* The app behind an idle proxy is not among the processes. */
	if (fd < 0 && survey->netns_inode)
		fd = open_running(real ? real : path, real ? survey->netns_inode : 0);
	free(real);
	/* From the last, since the app comes after its proxy. */
	for (size_t i = survey->process_count; path[0] == '/' && i > 0 && fd < 0; i--)
		fd = open_as_seen_by(survey->processes[i - 1].pid, path);
	return fd >= 0 ? fd : open_regular(path);
}

static bool name_foreign_tls(void *context, const struct mapping *mapping)
{
	const char **name = context;

	for (size_t i = 0; i < ARRAY_SIZE(foreign_tls); i++)
		if (is_named(mapping, foreign_tls[i].library))
			*name = foreign_tls[i].name;
	return *name;
}

const char *survey_foreign_tls(pid_t pid)
{
	const char *name = NULL;

	each_mapping(pid, name_foreign_tls, &name);
	return name;
}

bool survey_is_tls_port(uint16_t port)
{
	return port == 443 || port == 8443 || port == 9443;
}

struct tls_findings {
	bool readable, foreign;
};

static void find_tls(void *context, int fd, const char *path)
{
	struct tls_findings *findings = context;
	struct inspection inspection;

	(void)path;
	if (findings->readable || inspect_builtin(fd, &inspection))
		return;
	findings->readable = inspection_reads_tls(&inspection);
	findings->foreign |= inspection.has_rustls;
}

enum unseen_reason survey_unseen(const struct survey *survey, char process_name[16])
{
	for (size_t p = 0; p < survey->process_count; p++) {
		const struct survey_process *process = &survey->processes[p];

		if (process->is_edge && (process->uses_io_uring || process->is_32_bit)) {
			memcpy(process_name, process->name, 16);
			return process->is_32_bit ? UNSEEN_32_BIT : UNSEEN_IO_URING;
		}
	}
	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];
		struct tls_findings findings = {0};

		if (!listener->is_edge || !survey_is_tls_port(listener->endpoint.port) ||
		    (i && listener->pid == listener[-1].pid &&
		     listener->endpoint.port == listener[-1].endpoint.port))
			continue;
		survey_files(listener->pid, find_tls, &findings);
		if (findings.readable || (!findings.foreign && !survey_foreign_tls(listener->pid)))
			continue;
		for (size_t p = 0; p < survey->process_count; p++)
			if (survey->processes[p].pid == listener->pid)
				memcpy(process_name, survey->processes[p].name, 16);
		return UNSEEN_TLS_UNREADABLE;
	}
	return UNSEEN_NULL;
}
