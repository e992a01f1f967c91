#include "collector/wait.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "discover/resolve.h"
#include "discover/survey.h"

#define PORT_INTERVAL_NS 250000000

/* The signals stay blocked, so that one that comes between two pauses ends the second. */
static bool pause_for(struct timespec duration)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	return TEMP_FAILURE_RETRY(sigtimedwait(&stop, NULL, &duration)) < 0;
}

bool wait_seconds(int seconds)
{
	return pause_for((struct timespec){.tv_sec = seconds});
}

/* The ports are taken from a container, or found behind a relay, only once it listens. */
static bool lacks_container(struct target target)
{
	char error[1024];

	return resolve_target(&target, NULL, NULL, error, sizeof(error)) == -ECONNREFUSED;
}

/* A named namespace may be made later. Any other error is for the attacher to explain. */
static bool is_absent(const struct target *target)
{
	int status = target->any_netns ? 1 : survey_is_listening(target);

	return !status || (status == -ENOENT && target->netns) || lacks_container(*target);
}

bool wait_for_port(const struct target *target, complaint *complain)
{
	if (!is_absent(target))
		return true;
	if (target->port_count)
		complain("waiting for a server to listen on port %u%s", target->ports[0],
			 target->port_count > 1 ? " and the others" : "");
	else
		complain("waiting for a container that matches to listen");
	do {
		if (!pause_for(target->port_count ? (struct timespec){.tv_nsec = PORT_INTERVAL_NS}
						  : (struct timespec){.tv_sec = 1}))
			return false;
	} while (is_absent(target));
	return true;
}
