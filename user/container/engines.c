#include "container/engines.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "container/files.h"
#include "container/kubelet.h"

#define TASKS "io.containerd.runtime.v2.task"
#define FOLDER_SIZE 512

/* Each lasts until the end of the enclosing block. */
#define PATH(...) format_path((char[PATH_MAX]){0}, __VA_ARGS__)

/* What one file says. It counts only if the file proves to be whole. */
struct reading {
	const char *id;
	struct container names;
	char docker_name[RECORD_CONTAINER_SIZE], docker_root[FOLDER_SIZE];
	bool is_composed, is_entry;
};

struct search {
	const struct container_query *query;
	struct container *container;
	const char *folder;	       /* that is being listed */
	char docker_root[FOLDER_SIZE]; /* as the container's bundle shows it */
	char home[FOLDER_SIZE];	       /* of a rootless engine's user */
};

struct name_key {
	const char *keys;
	size_t offset, size;
};

#define NAME_KEY(keys, member)                                                                     \
	{                                                                                          \
		keys, offsetof(struct container, member), sizeof(((struct container *)0)->member)  \
	}

/* containerd's, and then CRI-O's. */
static const struct name_key bundle_keys[] = {
	NAME_KEY("/annotations/io.kubernetes.cri.container-name", name),
	NAME_KEY("/annotations/io.kubernetes.cri.sandbox-name", pod),
	NAME_KEY("/annotations/io.kubernetes.cri.sandbox-namespace", pod_namespace),
	NAME_KEY("/annotations/nerdctl/name", name),
	NAME_KEY("/annotations/io.kubernetes.container.name", name),
	NAME_KEY("/annotations/io.kubernetes.pod.name", pod),
	NAME_KEY("/annotations/io.kubernetes.pod.namespace", pod_namespace),
};

static const struct name_key docker_keys[] = {
	NAME_KEY("/Config/Labels/io.kubernetes.container.name", name),
	NAME_KEY("/Config/Labels/io.kubernetes.pod.name", pod),
	NAME_KEY("/Config/Labels/io.kubernetes.pod.namespace", pod_namespace),
	NAME_KEY("/Config/Labels/com.docker.swarm.service.name", service),
	NAME_KEY("/Config/Labels/com.amazonaws.ecs.container-name", service),
};

/* Each holds a folder for each of containerd's namespaces. */
static const char *const containerd_tasks[] = {
	"/run/containerd/" TASKS,     "/run/docker/containerd/daemon/" TASKS,
	"/run/k3s/containerd/" TASKS, /* and RKE2 */
	"/run/k0s/containerd/" TASKS, "/var/snap/microk8s/common/run/containerd/" TASKS,
};

__attribute__((format(printf, 2, 3))) static const char *format_path(char out[PATH_MAX],
								     const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out, PATH_MAX, format, arguments);
	va_end(arguments);
	return out;
}

static void keep_names(struct reading *reading, const struct name_key *table, size_t count,
		       const char *keys, const char *value, size_t length)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(keys, table[i].keys))
			container_keep((char *)&reading->names + table[i].offset, table[i].size,
				       value, length);
}

static bool adopt(struct container *container, const struct container *names)
{
	if (!*names->name)
		return false;
	memcpy(container->name, names->name, sizeof(names->name));
	memcpy(container->service, names->service, sizeof(names->service));
	memcpy(container->pod, names->pod, sizeof(names->pod));
	memcpy(container->pod_namespace, names->pod_namespace, sizeof(names->pod_namespace));
	return true;
}

static void visit_bundle(void *context, const char *keys, const char *value, size_t length)
{
	struct reading *reading = context;

	keep_names(reading, bundle_keys, ARRAY_SIZE(bundle_keys), keys, value, length);
	if (strcmp(keys, "/mounts/source") != 0)
		return;

	/* Docker mounts the container's /etc/hostname from its data root, wherever that is. */
	const char *own = PATH("/containers/%s/hostname", reading->id);
	const char *at = memmem(value, length, own, strlen(own));

	if (at)
		snprintf(reading->docker_root, FOLDER_SIZE, "%.*s", (int)(at - value), value);
}

/* A runtime is given the bundle before it starts the container, so it is never too late. */
static bool read_bundle(struct search *search, int root, const char *folder)
{
	struct reading reading = {.id = search->container->id};

	if (!container_read_json(root, PATH("%s/config.json", folder), visit_bundle, &reading))
		return false;
	if (*reading.docker_root)
		memcpy(search->docker_root, reading.docker_root, FOLDER_SIZE);
	return adopt(search->container, &reading.names);
}

static bool try_namespace(void *context, const char *name)
{
	struct search *search = context;

	return read_bundle(search, search->query->root,
			   PATH("%s/%s/%s", search->folder, name, search->container->id));
}

static bool from_containerd(struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(containerd_tasks); i++) {
		search->folder = containerd_tasks[i];
		if (container_list(search->query->root, search->folder, try_namespace, search))
			return true;
	}
	return false;
}

/* containerd's shim runs in the bundle of a pod's first container, beside those of the others. */
static bool from_shim(struct search *search)
{
	int bundles = openat(search->query->supervisor, "cwd/..", O_PATH | O_CLOEXEC);
	bool is_named = bundles >= 0 && read_bundle(search, bundles, search->container->id);

	if (bundles >= 0)
		close(bundles);
	return is_named;
}

static bool from_crio(struct search *search)
{
	return read_bundle(search, search->query->root,
			   PATH("/run/containers/storage/overlay-containers/%s/userdata",
				search->container->id));
}

static void visit_docker(void *context, const char *keys, const char *value, size_t length)
{
	struct reading *reading = context;

	keep_names(reading, docker_keys, ARRAY_SIZE(docker_keys), keys, value, length);
	if (!strcmp(keys, "/Name") && length)
		CONTAINER_KEEP(reading->docker_name, value + (*value == '/'),
			       length - (*value == '/'));
	/* An image that Compose built passes its service's label on, but not this one before it. */
	if (!strcmp(keys, "/Config/Labels/com.docker.compose.config-hash") ||
	    !strcmp(keys, "/Config/Labels/com.docker.compose.container-number"))
		reading->is_composed = true;
	if (!strcmp(keys, "/Config/Labels/com.docker.compose.service") && reading->is_composed)
		CONTAINER_KEEP(reading->names.service, value, length);
}

static bool read_docker(struct search *search, const char *data_root)
{
	struct reading reading = {0};
	struct container *names = &reading.names;

	if (!*data_root || !container_read_json(search->query->root,
						PATH("%s/containers/%s/config.v2.json", data_root,
						     search->container->id),
						visit_docker, &reading))
		return false;
	/* Labels come from the image too, so a pod's count only where a kubelet chose the name. */
	if (strncmp(reading.docker_name, "k8s_", strlen("k8s_")) != 0 || !*names->name) {
		memcpy(names->name, reading.docker_name, sizeof(names->name));
		memset(names->pod, 0, sizeof(names->pod));
		memset(names->pod_namespace, 0, sizeof(names->pod_namespace));
	}
	return adopt(search->container, names);
}

static void visit_daemon(void *data_root, const char *keys, const char *value, size_t length)
{
	if (!strcmp(keys, "/data-root") || !strcmp(keys, "/graph"))
		snprintf(data_root, FOLDER_SIZE, "%.*s", (int)length, value);
}

static bool from_docker(struct search *search)
{
	char configured[FOLDER_SIZE] = "";

	container_read_json(search->query->root, "/etc/docker/daemon.json", visit_daemon,
			    configured);
	return read_docker(search, search->docker_root) || read_docker(search, configured) ||
	       read_docker(search, "/var/lib/docker") ||
	       (*search->home && read_docker(search, PATH("%s/.local/share/docker", search->home)));
}

static bool from_kubelet(struct search *search)
{
	return container_kubelet_name(search->query->root, search->query->cgroup.pod_uid,
				      search->container);
}

static void visit_storage(void *context, const char *keys, const char *value, size_t length)
{
	struct reading *reading = context;

	if (!strcmp(keys, "/id"))
		reading->is_entry =
			length == strlen(reading->id) && !memcmp(value, reading->id, length);
	if (!strcmp(keys, "/names") && reading->is_entry && !*reading->names.name)
		CONTAINER_KEEP(reading->names.name, value, length);
}

/* Its folder is named after the storage driver. The second list is of containers run with --rm. */
static bool try_driver(void *context, const char *name)
{
	static const char *const lists[] = {"containers.json", "volatile-containers.json"};
	struct search *search = context;

	for (size_t i = 0; strstr(name, "-containers") && i < ARRAY_SIZE(lists); i++) {
		struct reading reading = {.id = search->container->id};

		if (container_read_json(search->query->root,
					PATH("%s/%s/%s", search->folder, name, lists[i]),
					visit_storage, &reading) &&
		    adopt(search->container, &reading.names))
			return true;
	}
	return false;
}

static bool from_podman(struct search *search)
{
	char folder[PATH_MAX] = "/var/lib/containers/storage";

	if (*search->home)
		format_path(folder, "%s/.local/share/containers/storage", search->home);

	struct search listing = *search;

	listing.folder = folder;
	return container_list(search->query->root, folder, try_driver, &listing);
}

static const char *argument_after(const char *words, size_t size, const char *flag)
{
	for (const char *word = words; word < words + size; word += strlen(word) + 1)
		if (!strcmp(word, flag))
			return word + strlen(word) + 1;
	return "";
}

/* Podman and CRI-O tell conmon the container's id, bundle and name, wherever their storage is. */
static bool from_conmon(struct search *search)
{
	char words[4096] = "";
	int fd = openat(search->query->supervisor, "cmdline", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words) - 2);
	bool is_named = false;

	if (size > 0 && !strcmp(argument_after(words, size, "-c"), search->container->id)) {
		const char *name = argument_after(words, size, "-n");

		is_named = read_bundle(search, search->query->root,
				       argument_after(words, size, "-b")) ||
			   CONTAINER_KEEP(search->container->name, name, strlen(name));
	}
	explicit_bzero(words, sizeof(words));
	if (fd >= 0)
		close(fd);
	return is_named;
}

static void find_home(int root, uint32_t user, char home[FOLDER_SIZE])
{
	int fd = container_open(root, "/etc/passwd");
	FILE *file = fd < 0 ? NULL : memory_checked(fdopen(fd, "r"));
	struct passwd entry, *found;
	char line[1024];

	while (file && !*home && ftell(file) < CONTAINER_FILE_BYTES_MAX &&
	       !fgetpwent_r(file, &entry, line, sizeof(line), &found))
		if (entry.pw_uid == user)
			snprintf(home, FOLDER_SIZE, "%s", entry.pw_dir);
	if (file)
		fclose(file);
}

bool container_engines_name(const struct container_query *query, struct container *container)
{
	/*
	 * A bundle shows Docker's data root, so bundles come first. CRI-O shares Podman's storage
	 * and conmon, but has no plain names there, so those come last.
	 */
	static bool (*const sources[])(struct search *) = {
		from_shim,    from_containerd, from_crio,   from_docker,
		from_kubelet, from_conmon,     from_podman,
	};
	struct search search = {.query = query, .container = container};

	if (query->cgroup.user)
		find_home(query->root, query->cgroup.user, search.home);
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i](&search))
			return true;
	return false;
}
