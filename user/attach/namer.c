#include "attach/namer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/run_here.h"
#include "attach/tenants.h"
#include "base/array.h"
#include "base/time.h"
#include "bpf/events.h"
#include "discover/processes.h"
#include "hooklag.skel.h"

#define SHOW_PATIENCE_MS 50
#define STOP_PATIENCE_MS 1000

/* Any other of the attacher's descriptors would hide its death, or keep its programs loaded. */
static void close_others(const int kept[], size_t count)
{
	int highest = STDERR_FILENO;

	for (size_t i = 0; i < count; i++)
		highest = kept[i] > highest ? kept[i] : highest;
	for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
		bool is_kept = false;

		for (size_t i = 0; i < count; i++)
			is_kept |= kept[i] == fd;
		if (!is_kept)
			close(fd);
	}
	closefrom(highest + 1);
}

static _Noreturn void run(const struct hooklag_bpf *bpf, const struct target *target, int news_fd)
{
	const int fds[] = {bpf_map__fd(bpf->maps.tenant_notices), bpf_map__fd(bpf->maps.tenants),
			   news_fd};

	prctl(PR_SET_NAME, "hooklag-names");
	close_others(fds, ARRAY_SIZE(fds));
	tenants_serve(target, fds[0], fds[1], fds[2]);
	_exit(0);
}

void namer_show(const struct hooklag_bpf *bpf, pid_t pid, uint32_t socket_inode)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);

	int fds[] = {open(path, O_PATH | O_CLOEXEC),
		     socket_inode ? process_open_socket(pid, socket_inode) : -1};

	/* The namer's ring is small. One that is left out is told of at its next connection. */
	for (int waited_ms = 0; fds[0] >= 0 && waited_ms < SHOW_PATIENCE_MS &&
				!RUN_HERE(bpf->progs.tenant_shown, fds[0], (uint32_t)fds[1]);
	     waited_ms++)
		usleep(MS_US);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

int namer_start(struct namer *namer, const struct hooklag_bpf *bpf, const struct target *target,
		const struct survey *survey, char *error, size_t error_size)
{
	int ends[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0) {
		int status = -errno;

		snprintf(
			error, error_size,
			"cannot start the namer (%s); check the limits on processes and open files",
			strerror(-status));
		return status;
	}
	if (!pid)
		run(bpf, target, ends[1]);
	close(ends[1]);
	/* The collector parses hostile traffic, and is to have no say in a root process. */
	shutdown(ends[0], SHUT_WR);
	*namer = (struct namer){pid, ends[0]};
	namer_show(bpf, pid, 0);
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge)
			namer_show(bpf, survey->listeners[i].pid, survey->listeners[i].inode);
	for (size_t i = 0; i < survey->process_count; i++)
		namer_show(bpf, survey->processes[i].pid, 0);
	return 0;
}

void namer_stop(const struct namer *namer)
{
	if (!namer->pid)
		return;
	kill(namer->pid, SIGKILL);
	for (int waited_ms = 0; waited_ms < STOP_PATIENCE_MS && !waitpid(namer->pid, NULL, WNOHANG);
	     waited_ms++)
		usleep(MS_US);
}
