#include "sandbox/sandbox.h"

#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"

#define NOBODY 65534

/* libseccomp skips a call that the architecture lacks, as arm64 lacks poll. */
/* clang-format off */
static const int allowed_calls[] = {
	/* Memory and threads. */
	SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(futex),
	SCMP_SYS(set_robust_list), SCMP_SYS(rseq), SCMP_SYS(sched_yield), SCMP_SYS(getrandom),
	SCMP_SYS(sched_getaffinity), SCMP_SYS(sysinfo), SCMP_SYS(exit), SCMP_SYS(exit_group),
	/* Its own signals and identity, and the attacher's end. */
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
	SCMP_SYS(rt_sigpending), SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall), SCMP_SYS(getpid),
	SCMP_SYS(gettid), SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(wait4), SCMP_SYS(waitid),
	/* Time. Without CAP_SYS_TIME, adjtimex can only read. */
	SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(clock_nanosleep),
	SCMP_SYS(nanosleep), SCMP_SYS(adjtimex), SCMP_SYS(clock_adjtime), SCMP_SYS(timerfd_settime),
	/* Descriptors that are already open. */
	SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pread64),
	SCMP_SYS(pwrite64), SCMP_SYS(lseek), SCMP_SYS(ftruncate), SCMP_SYS(fsync),
	SCMP_SYS(fdatasync), SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(close),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait),
	SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_pwait2), SCMP_SYS(accept4), SCMP_SYS(recvfrom),
	SCMP_SYS(recvmsg), SCMP_SYS(shutdown), SCMP_SYS(fallocate), SCMP_SYS(fstatfs),
};
/* clang-format on */

/* Calls that are allowed where one argument, under a mask, has this value. */
struct narrowed_call {
	int call;
	unsigned argument;
	uint64_t mask, value;
};

static const struct narrowed_call narrowed_calls[] = {
	{SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
	{SCMP_SYS(mmap), 2, PROT_EXEC, 0},
	{SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
	/* With no address, a socket reaches only the peer that it already has. */
	{SCMP_SYS(sendto), 4, UINT64_MAX, 0},
	/* Not TIOCSTI, which would type into root's terminal. */
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS},
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCGWINSZ},
	{SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD},
	/* Not F_SETOWN, which would aim signals at another process. */
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETLK},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETLK},
	{SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETLKW},
};

/* Besides those, for the process that owns a terminal: its modes, and whose turn it is there. */
static const struct narrowed_call terminal_calls[] = {
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TCSETSW},
	/* From version 2.42, glibc uses these two. */
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS2},
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TCSETSW2},
	{SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCGPGRP},
	{SCMP_SYS(getpgid), 0, UINT32_MAX, 0},
};

static const char *read_id(const char *text, unsigned *id)
{
	size_t digits = strspn(text, "0123456789");
	unsigned long long number = strtoull(text, NULL, 10);

	*id = (unsigned)number;
	/* To setresuid, the highest id means "no change". */
	return digits && number && number < UINT_MAX ? text + digits : NULL;
}

static bool read_ids(const char *text, struct sandbox_user *user)
{
	const char *rest = read_id(text, &user->uid);

	user->gid = user->uid;
	if (rest && *rest == ':')
		rest = read_id(rest + 1, &user->gid);
	return rest && !*rest;
}

bool sandbox_find_user(const char *name, struct sandbox_user *user)
{
	if (!name) {
		*user = getuid() ? (struct sandbox_user){getuid(), getgid()}
				 : (struct sandbox_user){NOBODY, NOBODY};
		return true;
	}

	const struct passwd *entry = getpwnam(name);

	if (!entry)
		return read_ids(name, user);
	if (!entry->pw_uid)
		return false;
	*user = (struct sandbox_user){entry->pw_uid, entry->pw_gid};
	return true;
}

static const char *drop_privilege(const struct sandbox_user *user)
{
	/* These need CAP_SETPCAP, CAP_SETGID and CAP_SETUID, which a container may withhold. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		cap_drop_bound(capability);
	setgroups(0, NULL);
	if (setresgid(user->gid, user->gid, user->gid) && errno != EPERM && errno != EINVAL)
		return "change group";
	if (setresuid(user->uid, user->uid, user->uid) && errno != EPERM && errno != EINVAL)
		return "change user";

	cap_t none = cap_init();
	int failed = !none || cap_set_proc(none);

	cap_free(none);
	return failed ? "drop capabilities" : NULL;
}

static int add_narrowed(scmp_filter_ctx filter, const struct narrowed_call *calls, size_t count)
{
	int failure = 0;

	for (const struct narrowed_call *each = calls; !failure && each < calls + count; each++)
		failure = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, each->call, 1,
			SCMP_CMP(each->argument, SCMP_CMP_MASKED_EQ, each->mask, each->value));
	return failure;
}

static int add_rules(scmp_filter_ctx filter, bool has_terminal)
{
	/* A filter cannot read clone3's flags. On ENOSYS, glibc uses clone. */
	int failure = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	for (size_t i = 0; !failure && i < ARRAY_SIZE(allowed_calls); i++)
		failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	if (!failure)
		failure = add_narrowed(filter, narrowed_calls, ARRAY_SIZE(narrowed_calls));
	if (!failure && has_terminal)
		failure = add_narrowed(filter, terminal_calls, ARRAY_SIZE(terminal_calls));
	/* For abort(). */
	return failure ? failure
		       : seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(tgkill), 1,
					  SCMP_A0(SCMP_CMP_EQ, getpid()));
}

static const char *filter_calls(bool has_terminal)
{
	/* An error, not a kill: libraries try calls that they can do without. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int failure = filter ? add_rules(filter, has_terminal) : -ENOMEM;

	if (!failure)
		failure = seccomp_load(filter);
	seccomp_release(filter);
	errno = -failure;
	return failure ? "load a seccomp filter" : NULL;
}

void sandbox_keep_file_rights(void)
{
	static const cap_value_t rights[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH,
					     CAP_FOWNER};
	cap_t held = cap_get_proc(), kept = cap_init();

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(held, rights[i], CAP_EFFECTIVE, &value);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &rights[i], value);
		cap_set_flag(kept, CAP_PERMITTED, 1, &rights[i], value);
	}
	cap_set_proc(kept);
	cap_free(held);
	cap_free(kept);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

const char *sandbox_drop_privilege(const struct sandbox_user *user)
{
	const char *failed = drop_privilege(user);

	if (failed)
		return failed;
	/* After the change of user, which resets the dumpable flag to fs.suid_dumpable. */
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		return "turn core dumps off";
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return "set no_new_privs";
	return NULL;
}

const char *sandbox_enter(const struct sandbox_user *user)
{
	return sandbox_drop_privilege(user) ?: filter_calls(false);
}

const char *sandbox_enter_with_terminal(const struct sandbox_user *user)
{
	return sandbox_drop_privilege(user) ?: filter_calls(true);
}
