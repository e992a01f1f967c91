#include "attach/probed.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "attach/kept_file.h"
#include "base/text.h"
#include "base/time.h"
#include "bpf/events.h"

/* A file that nothing runs keeps its probes this long, so that a restart leaves no gap. */
#define LINGER_NS 10000000000LL

/* NOLINTBEGIN(bugprone-macro-parentheses): `file` is a name that it declares */
#define EACH_FILE(file, probed)                                                                    \
	for (struct probed_file *file = (probed)->files;                                           \
	     file < (probed)->files + PROBED_FILES_MAX; file++)                                    \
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
	/* An overlay shows the file by its times, and a new link to it changes them. */
	if (file->is_in_layer && can_start)
		file->identity.status = status;

	/* The user's probe may be in a worker that is seldom running. */
	bool may_wait = file->is_current && can_start;

	file->is_idle = (!may_wait || file->mount.namespace_inode) && !is_in_use(file, table);
	if (file->is_idle && mounts_has_gone(&file->mount, table))
		can_start = false;
	else if (may_wait)
		file->is_idle = false;
	if (!file->is_idle)
		file->needed_mono_ns = now_mono_ns;
	else if (!can_start || now_mono_ns - file->needed_mono_ns >= LINGER_NS)
		forget(file);
}

static void sweep(struct probed *probed)
{
	struct process_table table = {0};

	EACH_FILE(file, probed)
		sweep_file(file, &table);
	process_table_free(&table);
}

/* If no slot is free, the file that has been idle for longest gives way. */
static struct probed_file *free_slot(struct probed *probed)
{
	struct probed_file *idlest = NULL;

	for (size_t i = 0; i < PROBED_FILES_MAX; i++)
		if (!probed->files[i].purposes)
			return &probed->files[i];
	sweep(probed);
	for (size_t i = 0; i < PROBED_FILES_MAX; i++) {
		struct probed_file *file = &probed->files[i];

		if (!file->purposes)
			return file;
		if (file->is_idle && (!idlest || file->needed_mono_ns < idlest->needed_mono_ns))
			idlest = file;
	}
	if (idlest)
		forget(idlest);
	else if (!probed->told_of_limit)
		fprintf(stderr,
			"hooklag: %d probed files are in use, which is the limit; the TLS and entry "
			"stamps of further ones will be missing\n",
			PROBED_FILES_MAX);
	probed->told_of_limit = !idlest;
	return idlest;
}

/* Probes a file that has no guard. If it gets none it is forgotten, unless a later try may work. */
static void place(struct probed *probed, struct probed_file *file, bool always_guard)
{
	struct placing placing = {.bpf = probed->bpf,
				  .specs = probed->specs,
				  .fd = file->fd,
				  .path = file->path,
				  .purposes = file->purposes,
				  .always_guard = always_guard};

	file_identify(file->fd, &file->identity);
	file->identity.is_on_overlay |= file->is_in_layer;

	bool is_settled = placing_run(&placing);

	file->guard = placing.guard;
	file->had_probes |= placing.has_probes;
	file->shows_role = placing.shows_role;
	probed->shared->tls_is_partial |= placing.tls_is_partial;
	if (placing.reads_tls && !probed->tls_file[0])
		text_safe(probed->tls_file, sizeof(probed->tls_file), basename(file->path));
	if (file->guard.pid || !is_settled)
		return;

	size_t slot = probed->barren_count++ % PROBED_BARREN_MAX;

	probed->barren[slot].identity = file->identity;
	probed->barren[slot].purposes = file->purposes;
	forget(file);
}

static void note_need(struct probed *probed, struct probed_file *file,
		      const struct survey_process *user)
{
	if (user)
		file_users_add(&file->users, user);
	file->needed_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	file->is_idle = false;
	if (file->purposes < FOR_USER)
		return;
	EACH_FILE(other, probed)
		if (other->purposes == file->purposes)
			other->is_current = other == file;
}

void probed_add(struct probed *probed, int fd, const char *path, unsigned purposes,
		const struct survey_process *user)
{
	struct file_identity identity;

	if (!file_identify(fd, &identity))
		return;
	EACH_FILE(file, probed) {
		if (file->purposes & purposes && file_is_same(&file->identity, &identity)) {
			note_need(probed, file, user);
			purposes &= ~file->purposes;
		}
	}
	for (size_t i = 0; i < PROBED_BARREN_MAX; i++)
		if (file_is_untouched(&probed->barren[i].identity, &identity))
			purposes &= ~probed->barren[i].purposes;

	struct probed_file *file = purposes ? free_slot(probed) : NULL;

	if (!file)
		return;

	int layer_fd =
		user && probed->opens_layers ? mounts_open_in_layer(user->pid, fd, path) : -1;
	int kept_fd = kept_file_open(layer_fd >= 0 ? layer_fd : fd);

	if (layer_fd >= 0)
		close(layer_fd);
	if (kept_fd < 0) {
		fprintf(stderr, "hooklag: cannot keep %s open (%s), so it is not probed\n",
			TEXT_SAFE(path), strerror(-kept_fd));
		return;
	}
	*file = (struct probed_file){
		.purposes = purposes, .fd = kept_fd, .is_in_layer = layer_fd >= 0};
	if (user)
		file->mount = mounts_trace(user->pid, kept_fd);
	snprintf(file->path, sizeof(file->path), "%s", path);
	note_need(probed, file, user);
	place(probed, file, false);
}

void probed_watch(const struct probed *probed, struct pollfd fds[PROBED_FILES_MAX])
{
	for (size_t i = 0; i < PROBED_FILES_MAX; i++)
		fds[i] = (struct pollfd){probed->files[i].purposes ? probed->files[i].guard.fd : -1,
					 POLLIN, 0};
}

/* Requests that were open while the probes were away lack stamps, and streams lack bytes. */
static void count_gap(const struct probed *probed, unsigned purposes)
{
	if (purposes & FOR_TLS)
		__atomic_add_fetch(&probed->shared->tls_gaps, 1, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&probed->shared->lost_events, 1, __ATOMIC_SEQ_CST);
}

static void renew(struct probed *probed, struct probed_file *file, probed_follower *follow,
		  void *context)
{
	struct process_table table = {0};
	struct guard old = file->guard;
	unsigned purposes = file->purposes;
	bool has_changed = guard_saw_change(&old), was_in_use = is_in_use(file, &table);
	/* A program that started before any probe is like one in a new file, which has no gap. */
	bool has_gap = was_in_use && file->had_probes;
	struct file_users users = file->users;

	process_table_free(&table);
	file->had_probes = has_gap;
	if (has_gap) {
		count_gap(probed, purposes);
		fprintf(stderr, "hooklag: the probes in %s were away for a while, because %s\n",
			TEXT_SAFE(file->path),
			has_changed ? "it was written to while in use"
				    : "their guard was stopped, starved or killed");
	}
	/* A guard that was killed closes its socket before its probes. */
	if (!has_changed)
		guard_stop(&old);

	/* This open waits until every guard of the file, any trace's, has removed its probes. */
	int fd = kept_file_open(file->fd);

	if (fd >= 0) {
		close(file->fd);
		file->fd = fd;
	}
	file->needed_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	place(probed, file, true);
	guard_stop(&old);
	if (has_gap)
		count_gap(probed, purposes);
	if (!was_in_use)
		return;
	/* A write on an overlay makes a copy, and other containers go on with the original. */
	for (size_t i = 0; has_changed && i < users.count; i++)
		if (users.processes[i].pid && users.processes[i].role)
			follow(context, &users.processes[i]);
}

void probed_renew(struct probed *probed, probed_follower *follow, void *context)
{
	EACH_FILE(file, probed)
		if (poll(&(struct pollfd){file->guard.fd, POLLIN, 0}, 1, 0) > 0)
			renew(probed, file, follow, context);
}

void probed_tend(struct probed *probed)
{
	sweep(probed);
	EACH_FILE(file, probed)
		if (!file->guard.pid)
			place(probed, file, false);
}

void probed_remove(struct probed *probed)
{
	EACH_FILE(file, probed)
		guard_dismiss(&file->guard);
	EACH_FILE(file, probed)
		forget(file);
}
