#include "display/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	READ_END,
	WRITE_END
};

/*
 * The display gives up the right to send signals, and a change of user clears PR_SET_PDEATHSIG. So
 * the kernel is asked to send one when the pipe's other end closes.
 */
static bool hang_on_lifeline(int fd)
{
	return !fcntl(fd, F_SETOWN, getpid()) && !fcntl(fd, F_SETSIG, SIGTERM) &&
	       !fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK) && read(fd, &(char){0}, 1) < 0;
}

static bool leave_terminal(int pipes[3][2])
{
	prctl(PR_SET_NAME, "hooklag-collect");
	signal(SIGTERM, SIG_DFL);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (dup2(pipes[fd][fd == STDIN_FILENO ? READ_END : WRITE_END], fd) < 0)
			return false;
		close(pipes[fd][READ_END]);
		close(pipes[fd][WRITE_END]);
	}
	return setsid() >= 0 && hang_on_lifeline(STDIN_FILENO);
}

bool child_start(struct child *child, int (*run)(void *context), void *context)
{
	int pipes[3][2];

	/* The attacher writes stderr with no thread, and must not wait for a stopped display. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (pipe2(pipes[fd], O_NONBLOCK))
			return false;
	/* With SIGCHLD ignored, the child's exit status would be lost. */
	signal(SIGCHLD, SIG_DFL);

	pid_t pid = fork();

	if (!pid)
		exit(leave_terminal(pipes) ? run(context) : EXIT_FAILURE);
	*child = (struct child){pid, pipes[STDOUT_FILENO][READ_END], pipes[STDERR_FILENO][READ_END],
				pipes[STDIN_FILENO][WRITE_END]};
	close(pipes[STDIN_FILENO][READ_END]);
	close(pipes[STDOUT_FILENO][WRITE_END]);
	close(pipes[STDERR_FILENO][WRITE_END]);
	return pid > 0;
}
