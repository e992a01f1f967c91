#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timex.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "sandbox/sandbox.h"

#define NOT_CONFINED 255

static int pair[2];
static const char *(*enter)(const struct sandbox_user *user) = sandbox_enter;

/* Returns 0 if `attempt` succeeds in a confined child, else its errno. */
static int confined(long (*attempt)(void))
{
	struct sandbox_user user;
	int status;

	assert_true(sandbox_find_user(NULL, &user));
	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), 0);

	pid_t child = fork();

	if (!child)
		_exit(enter(&user) ? NOT_CONFINED : attempt() < 0 ? errno : 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	close(pair[0]);
	close(pair[1]);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

#define ATTEMPT(name, call)                                                                        \
	static long name(void)                                                                     \
	{                                                                                          \
		return (long)(call);                                                               \
	}

ATTEMPT(run_a_program, execl("/bin/true", "true", NULL))
ATTEMPT(start_a_process, fork())
ATTEMPT(open_a_file, open("/dev/null", O_RDONLY))
ATTEMPT(make_a_socket, socket(AF_UNIX, SOCK_STREAM, 0))
ATTEMPT(map_code, mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
ATTEMPT(send_a_signal, kill(getpid(), 0))
ATTEMPT(aim_signals, fcntl(pair[0], F_SETOWN, getpid()))
ATTEMPT(type_a_key, ioctl(pair[0], TIOCSTI, "x"))
ATTEMPT(set_terminal_modes, ioctl(pair[0], TCSETSW, &(struct termios){0}))
ATTEMPT(take_the_terminal, ioctl(pair[0], TIOCSPGRP, &(pid_t){1}))
ATTEMPT(send_to_an_address, sendto(pair[0], "x", 1, 0, &(struct sockaddr){0}, 1))
ATTEMPT(send_to_the_peer, send(pair[0], "x", 1, 0))
ATTEMPT(read_the_clock, adjtimex(&(struct timex){0}))

static void *idle(void *argument)
{
	return argument;
}

static long start_a_thread(void)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, idle, NULL);
	return errno ? -1 : pthread_join(thread, NULL);
}

static void nothing_new_can_be_reached(void **state)
{
	(void)state;
	assert_int_equal(confined(run_a_program), EPERM);
	assert_int_equal(confined(start_a_process), EPERM);
	assert_int_equal(confined(open_a_file), EPERM);
	assert_int_equal(confined(make_a_socket), EPERM);
	assert_int_equal(confined(map_code), EPERM);
	assert_int_equal(confined(send_a_signal), EPERM);
	assert_int_equal(confined(aim_signals), EPERM);
	assert_int_equal(confined(type_a_key), EPERM);
	assert_int_equal(confined(send_to_an_address), EPERM);
}

/* ENOTTY is the socket's answer, so that call has passed the filter. */
static void only_the_display_may_set_a_terminals_modes(void **state)
{
	assert_int_equal(confined(set_terminal_modes), EPERM);
	enter = sandbox_enter_with_terminal;
	assert_int_equal(confined(set_terminal_modes), ENOTTY);
	assert_int_equal(confined(take_the_terminal), EPERM);
	nothing_new_can_be_reached(state);
	enter = sandbox_enter;
}

static void the_collectors_work_is_allowed(void **state)
{
	(void)state;
	assert_int_equal(confined(start_a_thread), 0);
	assert_int_equal(confined(send_to_the_peer), 0);
	assert_int_equal(confined(read_the_clock), 0);
}

static void the_user_must_exist_and_not_be_root(void **state)
{
	(void)state;
	struct sandbox_user user;

	assert_false(sandbox_find_user("root", &user));
	assert_false(sandbox_find_user("no such user", &user));
	assert_true(sandbox_find_user("daemon", &user));
	assert_int_equal(user.uid, 1);
}

static void the_user_may_be_a_number(void **state)
{
	static const char *const bad[] = {"0",	"7:0", "",   "7:",	   ":7",
					  "-1", "7x",  " 7", "4294967295", "4294967296"};
	struct sandbox_user user;

	(void)state;
	assert_true(sandbox_find_user("70000", &user));
	assert_true(user.uid == 70000 && user.gid == 70000);
	assert_true(sandbox_find_user("70000:12", &user));
	assert_true(user.uid == 70000 && user.gid == 12);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		assert_false(sandbox_find_user(bad[i], &user));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_new_can_be_reached),
		cmocka_unit_test(only_the_display_may_set_a_terminals_modes),
		cmocka_unit_test(the_collectors_work_is_allowed),
		cmocka_unit_test(the_user_must_exist_and_not_be_root),
		cmocka_unit_test(the_user_may_be_a_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
