#include "collector/signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

bool signals_block(struct signals *signals)
{
	struct sigaction hangup;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals->stop);
	sigaddset(&signals->stop, SIGINT);
	sigaddset(&signals->stop, SIGTERM);
	/* nohup ignores SIGHUP, so that the trace outlives its terminal. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals->stop, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals->stop, NULL);
	signals->fd = signalfd(-1, &signals->stop, SFD_NONBLOCK | SFD_CLOEXEC);
	return signals->fd >= 0;
}

bool signals_ask_to_stop(const struct signals *signals)
{
	sigset_t pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &signals->stop);
	return !sigisemptyset(&pending);
}
