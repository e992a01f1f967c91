#include "container/kubelet.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "container/files.h"

struct search {
	struct container *container;
	const char *pod_uid;
	char pod_folder[PATH_MAX], only_name[NAME_MAX + 1];
	unsigned name_count;
};

/* No name in Kubernetes has an underscore. False unless the text is three parts joined by them. */
static bool split(char *text, char *parts[3])
{
	for (int i = 0; i < 3; i++)
		parts[i] = strsep(&text, "_");
	return parts[2] && !text;
}

static bool keep_pod(struct container *container, const char *pod, const char *namespace)
{
	struct container kept = *container;

	if (!CONTAINER_KEEP(kept.pod, pod, strlen(pod)) ||
	    !CONTAINER_KEEP(kept.pod_namespace, namespace, strlen(namespace)))
		return false;
	*container = kept;
	return true;
}

/* POD_NAMESPACE_NAME-ID.log, which is made only after the container has started. */
static bool try_link(void *context, const char *name)
{
	struct container *container = ((struct search *)context)->container;
	char text[NAME_MAX + 1], end[RECORD_CONTAINER_ID_SIZE + 8], *parts[3];

	snprintf(text, sizeof(text), "%s", name);
	snprintf(end, sizeof(end), "-%s.log", container->id);

	const char *at = split(text, parts) ? strstr(parts[2], end) : NULL;

	return at && keep_pod(container, parts[0], parts[1]) &&
	       CONTAINER_KEEP(container->name, parts[2], at - parts[2]);
}

/* NAMESPACE_POD_UID, which is made before any of the pod's containers. */
static bool try_pod(void *context, const char *name)
{
	struct search *search = context;
	char text[NAME_MAX + 1], *parts[3];

	snprintf(text, sizeof(text), "%s", name);
	snprintf(search->pod_folder, sizeof(search->pod_folder), "/var/log/pods/%s", name);
	return split(text, parts) && !strcmp(parts[2], search->pod_uid) &&
	       keep_pod(search->container, parts[1], parts[0]);
}

static bool count_name(void *context, const char *name)
{
	struct search *search = context;

	snprintf(search->only_name, sizeof(search->only_name), "%s", name);
	return ++search->name_count > 1;
}

bool container_kubelet_name(int root, const char *pod_uid, struct container *container)
{
	struct search search = {.container = container, .pod_uid = pod_uid};

	if (container_list(root, "/var/log/containers", try_link, &search))
		return true;
	if (!*pod_uid || !container_list(root, "/var/log/pods", try_pod, &search))
		return false;
	/* Each container has a folder in there before it starts. */
	container_list(root, search.pod_folder, count_name, &search);
	return search.name_count == 1 &&
	       CONTAINER_KEEP(container->name, search.only_name, strlen(search.only_name));
}
