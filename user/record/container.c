#include "record/container.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

/* Fewer digits may be a word, such as "db" or "cafe", and would match some id by chance. */
#define ID_DIGITS_MIN 6
#define DIGITS "0123456789"
/* Kubernetes makes its suffixes of these, so that none spells a word. */
#define GENERATED "bcdfghjklmnpqrstvwxz2456789"
#define PATTERN_SIZE 512

/* What a controller adds to its own name to name a pod, from the end backwards. */
static const struct suffix {
	const char *characters;
	size_t least, most;
} pod_suffixes[][2] = {
	{{GENERATED, 5, 5}, {GENERATED, 6, 10}}, /* a Deployment */
	{{GENERATED, 5, 5}, {DIGITS, 8, 10}},	 /* a CronJob */
	{{GENERATED, 5, 5}},			 /* a DaemonSet, a ReplicaSet or a Job */
	{{DIGITS, 1, 5}},			 /* a StatefulSet */
};

static bool is_like(const char *name, const char *pattern)
{
	return *name && !fnmatch(pattern, name, 0);
}

/* Takes it off with the separator before it, if the name ends so. */
static bool cut(char *name, const struct suffix *suffix)
{
	size_t end = strlen(name), start = end;

	if (!suffix->characters)
		return true;
	while (start && strchr(suffix->characters, name[start - 1]))
		start--;
	if (!start || !strchr("-_", name[start - 1]) || end - start < suffix->least ||
	    end - start > suffix->most)
		return false;
	name[start - 1] = '\0';
	return true;
}

static bool pod_matches(const char *pod, const char *pattern)
{
	char owner[RECORD_CONTAINER_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(pod_suffixes); i++) {
		snprintf(owner, sizeof(owner), "%s", pod);
		if (cut(owner, &pod_suffixes[i][0]) && cut(owner, &pod_suffixes[i][1]) &&
		    is_like(owner, pattern))
			return true;
	}
	return is_like(pod, pattern);
}

/* Compose names a replica PROJECT-SERVICE-NUMBER, and once did so with underscores. */
static bool replica_matches(const struct container *container, const char *pattern)
{
	char stem[RECORD_CONTAINER_SIZE];

	snprintf(stem, sizeof(stem), "%s", container->name);
	return !*container->pod && cut(stem, &(struct suffix){DIGITS, 1, 5}) &&
	       strpbrk(stem, "-_") && is_like(stem, pattern);
}

static bool id_matches(const char *id, const char *pattern)
{
	/* kubectl shows an id as containerd://ID. */
	const char *scheme = strstr(pattern, "://");
	const char *digits = scheme ? scheme + strlen("://") : pattern;
	size_t length = strlen(digits);

	if (length >= ID_DIGITS_MIN && !digits[strspn(digits, DIGITS "abcdef")])
		return !strncmp(id, digits, length);
	return *id && !strcmp(id, digits);
}

/* NAMESPACE/POD or NAMESPACE/POD/CONTAINER. A part that is empty or left out matches any. */
static bool path_matches(const struct container *container, const char *pattern)
{
	char copy[PATTERN_SIZE], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", pattern);

	const char *namespace = strsep(&rest, "/"), *pod = strsep(&rest, "/");

	return pod && is_like(container->pod_namespace, namespace) &&
	       (!*pod || pod_matches(container->pod, pod)) &&
	       (!rest || !*rest || is_like(container->name, rest));
}

bool container_matches(const struct container *container, const char *pattern)
{
	/* `docker inspect` shows a name as /NAME. */
	pattern += *pattern == '/';
	return is_like(container->name, pattern) || is_like(container->service, pattern) ||
	       replica_matches(container, pattern) || pod_matches(container->pod, pattern) ||
	       path_matches(container, pattern) || id_matches(container->id, pattern);
}

const char *container_label(const struct container *container, char out[CONTAINER_LABEL_SIZE])
{
	snprintf(out, CONTAINER_LABEL_SIZE, "%s%s%s", container->pod_namespace,
		 *container->pod_namespace ? "/" : "",
		 *container->pod ? container->pod : container->name);
	return out;
}
