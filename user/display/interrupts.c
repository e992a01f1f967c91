#include "display/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/array.h"

static const struct {
	int number;
	enum interrupt interrupt;
} caught[] = {
	{SIGINT, INTERRUPT_END},      {SIGTERM, INTERRUPT_END},	    {SIGHUP, INTERRUPT_END},
	{SIGQUIT, INTERRUPT_END},     {SIGTSTP, INTERRUPT_SUSPEND}, {SIGCONT, INTERRUPT_CONTINUE},
	{SIGWINCH, INTERRUPT_RESIZE},
};
static const int fatal[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGABRT,
			    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

/* These are global because a signal's handler takes no context. */
static atomic_bool has_come[INTERRUPT_COUNT];
static atomic_int lifeline = -1;
static void (*restore_terminal)(void);

void interrupts_end_trace(void)
{
	int error = errno;

	close(atomic_exchange(&lifeline, -1));
	errno = error;
}

static void on_signal(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		if (caught[i].number != number)
			continue;
		has_come[caught[i].interrupt] = true;
		if (caught[i].interrupt == INTERRUPT_END)
			interrupts_end_trace();
	}
}

static void on_fatal(int number)
{
	interrupts_end_trace();
	restore_terminal();
	raise(number);
}

static void set_handler(int number, void (*handler)(int), int flags)
{
	sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

void interrupts_catch(int lifeline_fd, void (*restore)(void))
{
	lifeline = lifeline_fd;
	restore_terminal = restore;
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		set_handler(caught[i].number, on_signal, SA_RESTART);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		set_handler(fatal[i], on_fatal, (int)SA_RESETHAND);
	signal(SIGPIPE, SIG_IGN);
}

bool interrupts_take(enum interrupt interrupt)
{
	return atomic_exchange(&has_come[interrupt], false);
}

void interrupts_suspend(void)
{
	set_handler(SIGTSTP, SIG_DFL, 0);
	raise(SIGTSTP);
	set_handler(SIGTSTP, on_signal, SA_RESTART);
}
