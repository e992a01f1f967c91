#include "record/container.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool container_matches(const struct container *container, const char *pattern)
{
	char label[CONTAINER_LABEL_SIZE];

	return *container->name &&
	       (!fnmatch(pattern, container->name, 0) || !fnmatch(pattern, container->pod, 0) ||
		!fnmatch(pattern, container_label(container, label), 0) ||
		!strncmp(pattern, container->id, strlen(pattern)));
}

const char *container_label(const struct container *container, char out[CONTAINER_LABEL_SIZE])
{
	snprintf(out, CONTAINER_LABEL_SIZE, "%s%s%s", container->pod_namespace,
		 *container->pod_namespace ? "/" : "",
		 *container->pod ? container->pod : container->name);
	return out;
}
