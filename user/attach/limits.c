#include "attach/limits.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/requirements.h"

#define HOST_PID_NAMESPACE_INODE 0xEFFFFFFC /* the kernel's PROC_PID_INIT_INO */
#define SHARE_PIDS "give its container --pid=host, or its pod hostPID: true"

/* A script that starts a server and then becomes hooklag leaves it a child. */
static bool is_alone(void)
{
	siginfo_t child;

	return getpid() == 1 && waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) &&
	       errno == ECHILD;
}

static bool sees_no_container(const struct target *target)
{
	return target->any_netns && is_alone();
}

static bool sees_no_process(const struct target *target)
{
	return !target->any_netns && is_alone();
}

/* A node may itself be a container, and then hooklag sees all that it should. */
static bool sees_some_containers(const struct target *target)
{
	struct stat own;

	return target->any_netns && !is_alone() && !stat("/proc/self/ns/pid", &own) &&
	       own.st_ino != HOST_PID_NAMESPACE_INODE;
}

/* The engines' profiles let a process look only into others that have the same profile. */
static bool is_under_apparmor(const struct target *target __attribute__((unused)))
{
	FILE *file = fopen("/proc/self/attr/current", "re");
	char profile[256];
	struct stat first;
	bool is_confined =
		file && fgets(profile, sizeof(profile), file) && strstr(profile, " (enforce)");

	if (file)
		fclose(file);
	return is_confined && requirements_has_capability(CAP_SYS_PTRACE) &&
	       stat("/proc/1/root", &first) && errno == EACCES;
}

/* Without CAP_SYS_ADMIN nothing is traced, and requirements_check says so. */
static bool lacks(cap_value_t capability)
{
	return requirements_has_capability(CAP_SYS_ADMIN) &&
	       !requirements_has_capability(capability);
}

static bool reads_own_files_only(const struct target *target __attribute__((unused)))
{
	return lacks(CAP_DAC_READ_SEARCH) && lacks(CAP_DAC_OVERRIDE);
}

/* The collector has its own words for a process that cannot leave root at all. */
static bool keeps_roots_group(const struct target *target __attribute__((unused)))
{
	return !getegid() && lacks(CAP_SETGID) && !lacks(CAP_SETUID);
}

const struct limit limits[] = {
	{"own_pid_namespace", sees_no_container, true,
	 "hooklag is alone in its pid namespace, so it can find no container; " SHARE_PIDS},
	{"own_pid_namespace", sees_no_process, false,
	 "hooklag is alone in its pid namespace, so it sees no server's process and cannot read TLS; " SHARE_PIDS},
	{"inner_pid_namespace", sees_some_containers, false,
	 "this is not the host's pid namespace, so only the containers inside it are found; if hooklag should see others, " SHARE_PIDS},
	{"apparmor", is_under_apparmor, false,
	 "an AppArmor profile keeps hooklag out of the host's processes, so servers and the names of containers may be missed; give its container --security-opt apparmor=unconfined, or its pod the profile Unconfined"},
	{"no_dac_read_search", reads_own_files_only, false,
	 "without CAP_DAC_READ_SEARCH, servers that run as another user are not found, and their TLS is not read; add that capability"},
	{"no_setgid", keeps_roots_group, false,
	 "without CAP_SETGID, traffic is parsed in root's group; add that capability"},
	{0},
};
