#include "attach/probes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "container/container.h"
#include "discover/admission.h"
#include "discover/nearby.h"
#include "discover/probe_file.h"
#include "discover/process_files.h"
#include "discover/survey.h"
#include "elf/elf.h"

/* Workers in containers are looked for at every so many calls of probes_tend. */
#define WORKER_SEARCH_EVERY 3

struct probes {
	struct probed probed;
	const struct target *target;
	unsigned tendings;
	/* The user's probes, by enum target_probe. */
	struct probe_spec specs[TARGET_PROBE_COUNT];
	bool is_given[TARGET_PROBE_COUNT];
	bool is_at_path[TARGET_PROBE_COUNT]; /* its path leads to it from hooklag's own root */
	int found_fds[TARGET_PROBE_COUNT];   /* until they are attached */
};

struct visit {
	struct probes *probes;
	const struct survey_process *process;
};

static void visit_file(void *context, int fd, const char *path)
{
	const struct survey_process *process = ((struct visit *)context)->process;
	struct probes *probes = ((struct visit *)context)->probes;
	unsigned purposes = process->is_edge || process->role == ROLE_PROXY ? FOR_TLS : 0;

	if (process->role == ROLE_APP && !probes->is_given[TARGET_ENTRY])
		purposes |= FOR_ENTRY;
	if (process->is_either)
		purposes |= FOR_ROLE;
	probed_add(&probes->probed, fd, path, purposes, process);
}

static bool cover_built_in(struct probes *probes, const struct survey_process *process)
{
	return !process_files_each(process->pid, visit_file, &(struct visit){probes, process});
}

/* Puts one of the user's probes in the file, and closes `fd`, which may be -errno. */
static void cover_users(struct probes *probes, enum target_probe kind, int fd,
			const struct survey_process *user)
{
	char link[FILE_LINK_SIZE], path[PATH_MAX] = "";

	if (fd < 0)
		return;
	/* Processes map a file under its real name, and the user may have named a link to it. */
	if (readlink(file_link(fd, link), path, sizeof(path) - 1) > 0)
		file_cut_deleted(path);
	probed_add(&probes->probed, fd, path, FOR_USER << kind, user);
	close(fd);
}

/* `found_fd` stays negative where a later container may bring the file. */
static bool find_user(struct probe_spec *spec, const char *text, const struct survey *survey,
		      int *found_fd, char *error, size_t error_size)
{
	struct sites sites;

	if (probe_spec_parse(text, spec, error, error_size))
		return false;

	int fd = *found_fd = probe_file_open(survey, spec->file);

	if (fd < 0 && !survey->netns_inode) {
		fprintf(stderr,
			"hooklag: no server has %s yet; it will be looked for in each that starts\n",
			spec->file);
		return true;
	}
	if (fd < 0) {
		snprintf(error, error_size,
			 "cannot open %s (%s); give the path of the program or library that holds "
			 "the probe",
			 spec->file, strerror(-fd));
	} else if (elf_find_named(fd, spec, &sites, error, error_size)) {
		close(fd);
		return false;
	}
	return fd >= 0;
}

struct probes *probes_find(const struct target *target, const struct survey *survey, char *error,
			   size_t error_size)
{
	struct probes *probes = memory_checked(calloc(1, sizeof(*probes)));

	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++) {
		probes->is_given[kind] = target->probes[kind];
		probes->found_fds[kind] = -1;
		if (probes->is_given[kind] &&
		    !find_user(&probes->specs[kind], target->probes[kind], survey,
			       &probes->found_fds[kind], error, error_size)) {
			free(probes);
			return NULL;
		}
	}
	return probes;
}

/* An entry probe that waited until the proxy connects to its app would miss the first requests. */
static void cover_nearby(void *probes, const struct survey_process *process)
{
	struct survey_process behind = *process;

	behind.is_edge = false;
	if (process->role == ROLE_APP)
		cover_built_in(probes, &behind);
}

static bool is_at(int fd, const char *path)
{
	struct stat open_file, named;

	return !fstat(fd, &open_file) && !stat(path, &named) && open_file.st_dev == named.st_dev &&
	       open_file.st_ino == named.st_ino;
}

static void cover_users_of(struct probes *probes, const struct survey_process *process)
{
	struct survey_process only = *process;
	struct survey survey = {.target = probes->target, .processes = &only, .process_count = 1};

	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_given[kind])
			cover_users(probes, kind,
				    probe_file_open(&survey, probes->specs[kind].file), process);
}

static void cover_if_worker(struct probes *probes, const struct process *process)
{
	struct survey_process worker = {.pid = process->pid};
	char link[64], path[PATH_MAX];
	struct container container;

	if (process_files_program(process->pid, link, path))
		return;
	memcpy(worker.name, process->name, sizeof(worker.name));
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_given[kind] && !strcmp(path, probes->specs[kind].file) &&
		    container_of(process->pid, &container) &&
		    admission_selects(probes->target, &container))
			cover_users(probes, kind, file_open(link), &worker);
}

/* A queue worker in a container of its own is off the traced path, so no notice tells of it. */
static void cover_workers(struct probes *probes)
{
	struct process_table table = {0};

	if (probes->target->any_netns &&
	    (probes->is_given[TARGET_DONE] || probes->is_given[TARGET_VISIBLE]))
		process_table_read(&table);
	for (size_t i = 0; i < table.count; i++)
		cover_if_worker(probes, &table.processes[i]);
	process_table_free(&table);
}

void probes_attach(struct probes *probes, struct hooklag_bpf *bpf, struct kernel_shared *shared,
		   const struct target *target, const struct survey *survey)
{
	probes->probed.bpf = bpf;
	probes->probed.shared = shared;
	probes->probed.specs = probes->specs;
	probes->probed.opens_layers = target->any_netns;
	probes->target = target;
	/* Containers of two images have two files at one path. */
	for (size_t i = 0; target->any_netns && i < survey->process_count; i++)
		cover_users_of(probes, &survey->processes[i]);
	cover_workers(probes);
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++) {
		probes->is_at_path[kind] = is_at(probes->found_fds[kind], probes->specs[kind].file);
		cover_users(probes, kind, probes->found_fds[kind], NULL);
	}
	for (size_t i = 0; i < survey->process_count; i++)
		cover_built_in(probes, &survey->processes[i]);
	if (!target->probes[TARGET_ENTRY] && survey_lacks_app(survey))
		nearby_each(target, survey, cover_nearby, probes);
}

bool probes_follow(struct probes *probes, const struct survey_process *process)
{
	if (!cover_built_in(probes, process))
		return false;
	/* A deploy puts a new file at the probe's path. */
	cover_users_of(probes, process);
	return true;
}

void probes_watch(const struct probes *probes, struct pollfd fds[PROBED_FILES_MAX])
{
	probed_watch(&probes->probed, fds);
}

static void follow_again(void *probes, const struct survey_process *process)
{
	probes_follow(probes, process);
}

void probes_renew(struct probes *probes)
{
	probed_renew(&probes->probed, follow_again, probes);
}

void probes_tend(struct probes *probes)
{
	probed_tend(&probes->probed);
	/* A queue worker is off the traced path, so only its file shows that it has a new build. */
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_at_path[kind])
			cover_users(probes, kind,
				    open(probes->specs[kind].file, O_PATH | O_CLOEXEC), NULL);
	if (++probes->tendings % WORKER_SEARCH_EVERY == 0)
		cover_workers(probes);
}

void probes_remove(struct probes *probes)
{
	probed_remove(&probes->probed);
}

bool probes_show_role_in(const struct probes *probes, int fd)
{
	struct file_identity identity;
	bool is_known = file_identify(fd, &identity);

	for (size_t i = 0; is_known && i < PROBED_FILES_MAX; i++) {
		const struct probed_file *file = &probes->probed.files[i];

		if (file->purposes && file->shows_role && file_is_same(&file->identity, &identity))
			return true;
	}
	return false;
}

const char *probes_tls_file(const struct probes *probes)
{
	return probes->probed.tls_file;
}

bool probes_have_id(const struct probes *probes)
{
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_given[kind] && probes->specs[kind].id_argument >= 0)
			return true;
	return false;
}
