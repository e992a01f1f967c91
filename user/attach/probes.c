#include "attach/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attach/file_users.h"
#include "attach/placing.h"
#include "base/text.h"
#include "base/time.h"
#include "bpf/events.h"

/* A file that nothing runs keeps its probes this long, so that a restart leaves no gap. */
#define LINGER_NS 10000000000LL
#define BARREN_MAX 256

struct probed_file {
	unsigned purposes; /* 0 in a free slot */
	int fd;
	char path[PATH_MAX];
	struct file_identity identity;
	struct guard guard; /* none while it waits for another try */
	struct file_users users;
	int64_t needed_mono_ns;
	bool is_idle;	 /* at the last sweep, no process used it */
	bool is_current; /* the latest file that one of the user's probes has named */
};

struct probes {
	struct hooklag_bpf *bpf;
	struct kernel_shared *shared;
	struct probe_spec specs[TARGET_PROBE_COUNT];
	bool is_given[TARGET_PROBE_COUNT];
	bool is_at_path[TARGET_PROBE_COUNT]; /* as hooklag sees paths, which a container does not */
	int found_fds[TARGET_PROBE_COUNT];   /* until they are attached */
	char tls_file[64];
	bool told_of_limit;
	struct probed_file files[PROBES_FILES_MAX];
	/* The latest files in which there was nothing to probe, so that they are not read again. */
	struct {
		struct file_identity identity;
		unsigned purposes;
	} barren[BARREN_MAX];
	size_t barren_count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `file` is a name that it declares */
#define EACH_FILE(file, probes)                                                                    \
	for (struct probed_file *file = (probes)->files;                                           \
	     file < (probes)->files + PROBES_FILES_MAX; file++)                                    \
		if (file->purposes)
/* NOLINTEND(bugprone-macro-parentheses) */

static void forget(struct probed_file *file)
{
	guard_stop(&file->guard);
	close(file->fd);
	file->purposes = 0;
}

static bool is_in_use(struct probed_file *file, struct process_table *table)
{
	return file_users_remain(&file->users, &file->identity, basename(file->path),
				 file->purposes >= FOR_USER, table);
}

static void sweep_file(struct probed_file *file, struct process_table *table)
{
	int64_t now_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	struct stat status;
	bool can_start = !fstat(file->fd, &status) && status.st_nlink;

	/* The user's probe may be in a worker that is seldom running. */
	file->is_idle = !(file->is_current && can_start) && !is_in_use(file, table);
	if (!file->is_idle)
		file->needed_mono_ns = now_mono_ns;
	else if (!can_start || now_mono_ns - file->needed_mono_ns >= LINGER_NS)
		forget(file);
}

static void sweep(struct probes *probes)
{
	struct process_table table = {0};

	EACH_FILE(file, probes)
		sweep_file(file, &table);
	process_table_free(&table);
}

/* Where none is free, the file that has been idle for longest gives way. */
static struct probed_file *free_slot(struct probes *probes)
{
	struct probed_file *idlest = NULL;

	for (size_t i = 0; i < PROBES_FILES_MAX; i++)
		if (!probes->files[i].purposes)
			return &probes->files[i];
	sweep(probes);
	for (size_t i = 0; i < PROBES_FILES_MAX; i++) {
		struct probed_file *file = &probes->files[i];

		if (!file->purposes)
			return file;
		if (file->is_idle && (!idlest || file->needed_mono_ns < idlest->needed_mono_ns))
			idlest = file;
	}
	if (idlest)
		forget(idlest);
	else if (!probes->told_of_limit)
		fprintf(stderr,
			"hooklag: %d probed files are in use, which is the limit; the TLS and entry "
			"stamps of further ones will be missing\n",
			PROBES_FILES_MAX);
	probes->told_of_limit = !idlest;
	return idlest;
}

/* The file must have no guard. It is forgotten if it gets none, unless a later try may give one. */
static void place(struct probes *probes, struct probed_file *file, bool always_guard)
{
	struct placing placing = {.bpf = probes->bpf,
				  .specs = probes->specs,
				  .fd = file->fd,
				  .path = file->path,
				  .purposes = file->purposes,
				  .always_guard = always_guard};

	file_identify(file->fd, &file->identity);

	bool is_settled = placing_run(&placing);

	file->guard = placing.guard;
	probes->shared->tls_is_partial |= placing.tls_is_partial;
	if (placing.reads_tls && !probes->tls_file[0])
		text_safe(probes->tls_file, sizeof(probes->tls_file), basename(file->path));
	if (file->guard.pid || !is_settled)
		return;

	size_t slot = probes->barren_count++ % BARREN_MAX;

	probes->barren[slot].identity = file->identity;
	probes->barren[slot].purposes = file->purposes;
	forget(file);
}

static void note_need(struct probes *probes, struct probed_file *file,
		      const struct survey_process *user)
{
	if (user)
		file_users_add(&file->users, user);
	file->needed_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	file->is_idle = false;
	if (file->purposes < FOR_USER)
		return;
	EACH_FILE(other, probes)
		if (other->purposes == file->purposes)
			other->is_current = other == file;
}

/* Probes the file for those of `purposes` that it has not been through yet. */
static void cover(struct probes *probes, int fd, const char *path, unsigned purposes,
		  const struct survey_process *user)
{
	struct file_identity identity;

	if (!file_identify(fd, &identity))
		return;
	EACH_FILE(file, probes) {
		if (file->purposes & purposes && file_is_same(&file->identity, &identity)) {
			note_need(probes, file, user);
			purposes &= ~file->purposes;
		}
	}
	for (size_t i = 0; i < BARREN_MAX; i++)
		if (file_is_untouched(&probes->barren[i].identity, &identity))
			purposes &= ~probes->barren[i].purposes;

	struct probed_file *file = purposes ? free_slot(probes) : NULL;
	int kept_fd = file ? file_open_to_keep(fd) : -1;

	if (file && kept_fd < 0)
		fprintf(stderr, "hooklag: cannot keep %s open (%s), so it is not probed\n",
			TEXT_SAFE(path), strerror(-kept_fd));
	if (kept_fd < 0)
		return;
	*file = (struct probed_file){.purposes = purposes, .fd = kept_fd};
	snprintf(file->path, sizeof(file->path), "%s", path);
	note_need(probes, file, user);
	place(probes, file, false);
}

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
	cover(probes, fd, path, purposes, process);
}

static bool cover_built_in(struct probes *probes, const struct survey_process *process)
{
	return !survey_files(process->pid, visit_file, &(struct visit){probes, process});
}

/* Closes `fd`, which may be an error. */
static void cover_users(struct probes *probes, enum target_probe kind, int fd)
{
	char link[32], path[PATH_MAX] = "";

	if (fd < 0)
		return;
	/* Processes map it under its real name, and the user may have named a link to it. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) > 0)
		survey_cut_deleted(path);
	cover(probes, fd, path, FOR_USER << kind, NULL);
	close(fd);
}

static int find_user(struct probe_spec *spec, const char *text, const struct survey *survey,
		     char *error, size_t error_size)
{
	struct inspection inspection;

	if (probe_spec_parse(text, spec, error, error_size))
		return -1;

	int fd = survey_open_probe_file(survey, spec->file);

	if (fd < 0) {
		snprintf(error, error_size,
			 "cannot open %s (%s); give the path of the program or library that holds "
			 "the probe",
			 spec->file, strerror(-fd));
	} else if (inspect_spec(fd, spec, &inspection, error, error_size)) {
		close(fd);
		return -1;
	}
	return fd;
}

struct probes *probes_find(const struct target *target, const struct survey *survey, char *error,
			   size_t error_size)
{
	struct probes *probes = calloc(1, sizeof(*probes));

	if (!probes) {
		snprintf(error, error_size, "out of memory");
		return NULL;
	}
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++) {
		probes->is_given[kind] = target->probes[kind];
		probes->found_fds[kind] =
			probes->is_given[kind]
				? find_user(&probes->specs[kind], target->probes[kind], survey,
					    error, error_size)
				: -1;
		if (probes->is_given[kind] && probes->found_fds[kind] < 0) {
			free(probes);
			return NULL;
		}
	}
	return probes;
}

/* Placed only once the app is seen, its entry probe would miss the first requests. */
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

void probes_attach(struct probes *probes, struct hooklag_bpf *bpf, struct kernel_shared *shared,
		   const struct target *target, const struct survey *survey)
{
	probes->bpf = bpf;
	probes->shared = shared;
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++) {
		probes->is_at_path[kind] = is_at(probes->found_fds[kind], probes->specs[kind].file);
		cover_users(probes, kind, probes->found_fds[kind]);
	}
	for (size_t i = 0; i < survey->process_count; i++)
		cover_built_in(probes, &survey->processes[i]);
	if (!target->probes[TARGET_ENTRY] && survey_lacks_app(survey))
		survey_nearby(target, survey, cover_nearby, probes);
}

bool probes_follow(struct probes *probes, const struct survey_process *process)
{
	struct survey_process only = *process;
	struct survey survey = {.processes = &only, .process_count = 1};

	if (!cover_built_in(probes, process))
		return false;
	/* A deploy puts a new file at the probe's path. */
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_given[kind])
			cover_users(probes, kind,
				    survey_open_probe_file(&survey, probes->specs[kind].file));
	return true;
}

void probes_watch(const struct probes *probes, struct pollfd fds[PROBES_FILES_MAX])
{
	for (size_t i = 0; i < PROBES_FILES_MAX; i++)
		fds[i] = (struct pollfd){probes->files[i].purposes ? probes->files[i].guard.fd : -1,
					 POLLIN, 0};
}

/* Requests that were open while the probes were away lack stamps, and streams lack bytes. */
static void count_gap(const struct probes *probes, unsigned purposes)
{
	if (purposes & FOR_TLS)
		__atomic_add_fetch(&probes->shared->tls_gaps, 1, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&probes->shared->lost_events, 1, __ATOMIC_SEQ_CST);
}

static void renew(struct probes *probes, struct probed_file *file)
{
	struct process_table table = {0};
	struct guard old = file->guard;
	unsigned purposes = file->purposes;
	bool has_changed = guard_saw_change(&old), was_in_use = is_in_use(file, &table);
	struct file_users users = file->users;

	process_table_free(&table);
	if (was_in_use) {
		count_gap(probes, purposes);
		fprintf(stderr, "hooklag: the probes in %s were away for a while, because %s\n",
			TEXT_SAFE(file->path),
			has_changed ? "it was written to while in use"
				    : "their guard was stopped, starved or killed");
	}
	/* A guard that was killed closes its socket before its probes. */
	if (!has_changed)
		guard_stop(&old);

	/* This open waits until every guard of the file, any trace's, has removed its probes. */
	int fd = file_open_to_keep(file->fd);

	if (fd >= 0) {
		close(file->fd);
		file->fd = fd;
	}
	file->needed_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	place(probes, file, true);
	guard_stop(&old);
	if (!was_in_use)
		return;
	count_gap(probes, purposes);
	/* A write on an overlay makes a copy, and other containers go on with the original. */
	for (size_t i = 0; has_changed && i < users.count; i++)
		if (users.processes[i].pid && users.processes[i].role)
			probes_follow(probes, &users.processes[i]);
}

void probes_renew(struct probes *probes)
{
	EACH_FILE(file, probes)
		if (poll(&(struct pollfd){file->guard.fd, POLLIN, 0}, 1, 0) > 0)
			renew(probes, file);
}

void probes_tend(struct probes *probes)
{
	sweep(probes);
	EACH_FILE(file, probes)
		if (!file->guard.pid)
			place(probes, file, false);
	/* A worker is not on the traced path, so nothing else tells of its new build. */
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_at_path[kind])
			cover_users(probes, kind,
				    open(probes->specs[kind].file, O_PATH | O_CLOEXEC));
}

void probes_remove(struct probes *probes)
{
	EACH_FILE(file, probes)
		guard_dismiss(&file->guard);
	EACH_FILE(file, probes)
		forget(file);
}

const char *probes_tls_file(const struct probes *probes)
{
	return probes->tls_file;
}

bool probes_have_id(const struct probes *probes)
{
	for (int kind = 0; kind < TARGET_PROBE_COUNT; kind++)
		if (probes->is_given[kind] && probes->specs[kind].id_argument >= 0)
			return true;
	return false;
}
