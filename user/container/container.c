#include "container/container.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "container/engines.h"
#include "container/files.h"
#include "container/runtimes.h"

#define SHORT_ID_DIGITS 12

/*
 * An engine's files may be in hooklag's own root; in the host's, where hooklag is in a container;
 * or in the supervisor's, where the engine is rootless or is in a container itself.
 */
struct roots {
	int fds[3], supervisor;
};

static struct roots open_roots(const struct container_clues *clues)
{
	const int flags = O_PATH | O_CLOEXEC;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", clues->supervisor_pid);

	int supervisor = open(path, flags);

	return (struct roots){
		{open("/", flags), open("/proc/1/root", flags), openat(supervisor, "root", flags)},
		supervisor};
}

static void close_roots(const struct roots *roots)
{
	for (size_t i = 0; i < ARRAY_SIZE(roots->fds); i++)
		if (roots->fds[i] >= 0)
			close(roots->fds[i]);
	if (roots->supervisor >= 0)
		close(roots->supervisor);
}

/* Returns false if more may be found later. */
static bool ask_engines(const struct container_clues *clues, const struct container_cgroup *cgroup,
			struct container *container)
{
	struct roots roots = open_roots(clues);
	bool is_named = false, is_sure = true;

	for (size_t i = 0; !*container->id && i < ARRAY_SIZE(roots.fds); i++)
		is_sure &= container_runtimes_find(roots.fds[i], cgroup->user, clues, container);
	/* A short id was chosen by a person, and is the container's name. */
	if (*container->id && !container_is_long_id(container->id))
		is_named = CONTAINER_KEEP(container->name, container->id, strlen(container->id));
	for (size_t i = 0; *container->id && !is_named && i < ARRAY_SIZE(roots.fds); i++)
		is_named = container_engines_name(
			&(struct container_query){*cgroup, roots.fds[i], roots.supervisor},
			container);
	close_roots(&roots);
	if (!is_named)
		CONTAINER_KEEP(container->name, container->id,
			       strnlen(container->id, SHORT_ID_DIGITS));
	return *container->id ? is_named : is_sure;
}

static bool shares_namespace(const struct container_clues *a, const struct container_clues *b)
{
	return a->netns_inode == b->netns_inode || a->uts_inode == b->uts_inode;
}

/* With its own pid, network and UTS namespaces, it is a container even if no engine knows it. */
static void name_by_namespaces(const struct container_clues *clues,
			       const struct container_clues *own, struct container *container)
{
	struct container_clues host;

	container_clues_read(1, &host);
	if (!clues->uts_inode || shares_namespace(clues, own) || shares_namespace(clues, &host))
		return;
	snprintf(container->id, sizeof(container->id), "pid-%d", clues->init_pid);
	if (!strcmp(clues->host_name, own->host_name) ||
	    !strcmp(clues->host_name, host.host_name) ||
	    !CONTAINER_KEEP(container->name, clues->host_name, strlen(clues->host_name)))
		CONTAINER_KEEP(container->name, container->id, strlen(container->id));
}

bool container_identify(const struct container_clues *clues, const struct container_clues *own,
			struct container *container)
{
	struct container_cgroup cgroup = {0};

	*container = (struct container){0};
	for (size_t i = 0; i < ARRAY_SIZE(clues->cgroups); i++)
		container_cgroup_parse(clues->cgroups[i], own->cgroups[i], &cgroup);
	memcpy(container->id, cgroup.id, sizeof(cgroup.id));
	if (!*container->id && !clues->init_pid)
		return true;

	bool is_whole = ask_engines(clues, &cgroup, container);

	/* systemd can give a service all three namespaces. */
	if (!*container->id &&
	    (!cgroup.is_service || strcmp(clues->supervisor_name, "systemd") != 0))
		name_by_namespaces(clues, own, container);
	return is_whole;
}

bool container_of(pid_t pid, struct container *container)
{
	struct container_clues clues, own;

	container_clues_read(pid, &clues);
	container_clues_read(getpid(), &own);
	container_identify(&clues, &own, container);
	return *container->name;
}
