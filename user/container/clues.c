#include "container/clues.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANCESTORS_MAX 16
#define STAT_START_FIELD 22

struct status {
	pid_t parent;
	bool is_init;
	char name[16];
};

static const char *path_of(char path[64], pid_t pid, const char *name)
{
	snprintf(path, 64, "/proc/%d/%s", pid, name);
	return path;
}

static FILE *open_of(pid_t pid, const char *name)
{
	return fopen(path_of((char[64]){0}, pid, name), "re");
}

static uint32_t namespace_of(pid_t pid, const char *name)
{
	struct stat status;

	return stat(path_of((char[64]){0}, pid, name), &status) ? 0 : status.st_ino;
}

static size_t leaf_length(const char *path)
{
	return strlen(strrchr(path, '/') ?: "");
}

/* Each line is "NUMBER:CONTROLLERS:PATH", and v2's number is 0. */
static void read_cgroups(pid_t pid, struct container_clues *clues)
{
	FILE *file = open_of(pid, "cgroup");
	char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		char *kept = clues->cgroups[*line != '0'], *path = strchr(line, '/');

		line[strcspn(line, "\n")] = '\0';
		if (!path || leaf_length(path) <= leaf_length(kept))
			continue;
		while (path && strlen(path) >= CONTAINER_CGROUP_SIZE)
			path = strchr(path + 1, '/');
		snprintf(kept, CONTAINER_CGROUP_SIZE, "%s", path ?: "");
	}
	free(line);
	if (file)
		fclose(file);
}

/* Only a member of a UTS namespace can read its host name. */
static void read_host_name(pid_t pid, char name[CONTAINER_HOST_NAME_SIZE])
{
	int home = open("/proc/thread-self/ns/uts", O_RDONLY | O_CLOEXEC);
	int away = open(path_of((char[64]){0}, pid, "ns/uts"), O_RDONLY | O_CLOEXEC);

	/* The first call shows that there is a way back. */
	if (!setns(home, CLONE_NEWUTS) && !setns(away, CLONE_NEWUTS)) {
		gethostname(name, CONTAINER_HOST_NAME_SIZE - 1);
		setns(home, CLONE_NEWUTS);
	}
	close(home);
	close(away);
}

static struct status read_status(pid_t pid)
{
	FILE *file = open_of(pid, "status");
	struct status status = {0};
	char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		sscanf(line, "Name: %15[^\n]", status.name);
		if (!strncmp(line, "PPid:", strlen("PPid:")))
			status.parent = (pid_t)strtol(line + strlen("PPid:"), NULL, 10);
		if (!strncmp(line, "NSpid:", strlen("NSpid:")))
			status.is_init = strstr(line, "\t1\n");
	}
	free(line);
	if (file)
		fclose(file);
	return status;
}

static uint64_t read_start_ticks(pid_t pid)
{
	FILE *file = open_of(pid, "stat");
	char text[1024] = "";

	if (file) {
		text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
		fclose(file);
	}
	/* The second field is a name in brackets, which may hold anything. */
	const char *at = strrchr(text, ')');

	for (int field = 2; at && field < STAT_START_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

static bool is_init_of(pid_t pid, uint32_t pidns_inode)
{
	return namespace_of(pid, "ns/pid") == pidns_inode && read_status(pid).is_init;
}

/* A process that entered the namespace later, as by `docker exec`, has its parent outside. */
static pid_t find_init(pid_t pid, uint32_t pidns_inode)
{
	for (int i = 0; pid && i < ANCESTORS_MAX; i++, pid = read_status(pid).parent)
		if (is_init_of(pid, pidns_inode))
			return pid;

	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	pid_t found = 0;

	while (proc && !found && (entry = readdir(proc))) {
		pid = (pid_t)strtol(entry->d_name, NULL, 10);
		found = pid && is_init_of(pid, pidns_inode) ? pid : 0;
	}
	if (proc)
		closedir(proc);
	return found;
}

void container_clues_read(pid_t pid, struct container_clues *clues)
{
	uint32_t pidns_inode = namespace_of(pid, "ns/pid");

	*clues = (struct container_clues){.netns_inode = namespace_of(pid, "ns/net"),
					  .uts_inode = namespace_of(pid, "ns/uts")};
	read_cgroups(pid, clues);
	if (clues->uts_inode == namespace_of(getpid(), "ns/uts"))
		gethostname(clues->host_name, sizeof(clues->host_name) - 1);
	else if (clues->uts_inode)
		read_host_name(pid, clues->host_name);
	if (pidns_inode && pidns_inode != namespace_of(getpid(), "ns/pid"))
		clues->init_pid = find_init(pid, pidns_inode);
	if (!clues->init_pid)
		return;
	clues->init_boot_ticks = read_start_ticks(clues->init_pid);
	clues->supervisor_pid = read_status(clues->init_pid).parent;

	struct status supervisor = read_status(clues->supervisor_pid);

	memcpy(clues->supervisor_name, supervisor.name, sizeof(supervisor.name));
}
