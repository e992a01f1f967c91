#include "container/runtimes.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "container/files.h"

/* A runtime has a folder for each container, which is named by its id. */
static const struct runtime {
	const char *name, *file, *pid_key, *start_key;
} runtimes[] = {
	{"runc", "state.json", "/init_process_pid", "/init_process_start"},
	{"crun", "status", "/pid", "/process-start-time"},
};

struct search {
	int root;
	struct container *container;
	char pid[16], start[24], folder[PATH_MAX / 2];
	const struct runtime *runtime;
	bool has_pid, has_start, is_one_starting;
};

static bool is_text(const char *value, size_t length, const char *text)
{
	return length == strlen(text) && !memcmp(value, text, length);
}

/* A stopped container's state stays until it is deleted, and its pid may be another's by then. */
static void visit_state(void *context, const char *keys, const char *value, size_t length)
{
	struct search *search = context;

	if (!strcmp(keys, search->runtime->pid_key))
		search->has_pid = is_text(value, length, search->pid);
	if (!strcmp(keys, search->runtime->start_key))
		search->has_start = is_text(value, length, search->start);
}

static bool try_container(void *context, const char *id)
{
	struct search *search = context;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", search->folder, id, search->runtime->file);
	search->has_pid = search->has_start = false;
	if (!container_read_json(search->root, path, visit_state, search))
		search->is_one_starting = true;
	return search->has_pid && search->has_start &&
	       CONTAINER_KEEP(search->container->id, id, strlen(id));
}

static bool try_folder(struct search *search, const struct runtime *runtime, const char *parent,
		       const char *name)
{
	search->runtime = runtime;
	snprintf(search->folder, sizeof(search->folder), "%s/%s", parent, name);
	return container_list(search->root, search->folder, try_container, search);
}

/* containerd gives runc a folder for each of its namespaces. */
static bool try_namespace(void *search, const char *name)
{
	return try_folder(search, &runtimes[0], "/run/containerd/runc", name);
}

bool container_runtimes_find(int root, uint32_t user, const struct container_clues *clues,
			     struct container *container)
{
	struct search search = {.root = root, .container = container};
	char own_run[32];

	snprintf(search.pid, sizeof(search.pid), "%d", clues->init_pid);
	snprintf(search.start, sizeof(search.start), "%" PRIu64, clues->init_boot_ticks);
	snprintf(own_run, sizeof(own_run), "/run/user/%" PRIu32, user);
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (try_folder(&search, &runtimes[i], "/run", runtimes[i].name) ||
		    try_folder(&search, &runtimes[i], own_run, runtimes[i].name))
			return true;
	return container_list(root, "/run/containerd/runc", try_namespace, &search) ||
	       !search.is_one_starting;
}
