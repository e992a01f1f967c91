#include "collector/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "discover/survey.h"

#define DELAY_FIRST_S 5
#define DELAY_MAX_S 900
#define COUNT_MAX 100
#define PORT_INTERVAL_NS 250000000

int trace_backoff_open(const char *path, int *delay_s)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	char text[16] = "", *end;

	if (fd < 0)
		return -1;

	ssize_t size = pread(fd, text, sizeof(text) - 1, 0);
	unsigned long count = strtoul(text, &end, 10);

	*delay_s = count ? DELAY_FIRST_S : 0;
	for (unsigned long i = 1; i < count && *delay_s < DELAY_MAX_S; i++)
		*delay_s = *delay_s < DELAY_MAX_S / 2 ? 2 * *delay_s : DELAY_MAX_S;
	/* Any other content is somebody's file, which must not be overwritten. */
	if (size >= 0 && (end[strspn(end, " \r\n")] || count > COUNT_MAX))
		errno = EBADMSG;
	/* It is synced, so that it still counts if this start takes the host down. */
	else if (size >= 0 && !ftruncate(fd, 0) &&
		 dprintf(fd, "%lu\n", count + (count < COUNT_MAX)) > 0 && !fsync(fd))
		return fd;

	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

void trace_backoff_clear(int fd)
{
	if (fd >= 0 && ftruncate(fd, 0))
		cli_warn("cannot clear the count of failed starts: %s", strerror(errno));
}

/* The signals stay blocked, so that none comes between two pauses. */
static bool pause_for(struct timespec duration)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	return TEMP_FAILURE_RETRY(sigtimedwait(&stop, NULL, &duration)) < 0;
}

bool trace_wait_seconds(int seconds)
{
	return pause_for((struct timespec){.tv_sec = seconds});
}

/* A named namespace may be made later. Any other error is for the attacher to explain. */
static bool is_absent(const struct target *target)
{
	int status = survey_is_listening(target);

	return !status || (status == -ENOENT && target->netns);
}

bool trace_wait_for_port(const struct target *target)
{
	if (!is_absent(target))
		return true;
	cli_warn("waiting for a server to listen on port %u%s", target->ports[0],
		 target->port_count > 1 ? " and the others" : "");
	do {
		if (!pause_for((struct timespec){.tv_nsec = PORT_INTERVAL_NS}))
			return false;
	} while (is_absent(target));
	return true;
}
