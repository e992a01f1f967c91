#include "container/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "container/files.h"

#define HEX "0123456789abcdef"
#define POD_UID_DIGITS_MIN 32 /* a static pod's is a hash, with no dashes */

/* One name in the path, with its neighbours. */
struct level {
	char parent[NAME_MAX + 1], name[NAME_MAX + 1], child[NAME_MAX + 1];
};

/* The cgroups that are named after their container. NULL stands for any neighbour. */
static const struct {
	const char *parent, *prefix, *suffix, *child;
} named_levels[] = {
	{.prefix = "lxc.payload.", .suffix = ""},
	{.parent = "lxc.payload", .prefix = "", .suffix = ""},
	{.parent = "lxc", .prefix = "", .suffix = ""},
	{.prefix = "systemd-nspawn@", .suffix = ".service", .child = "payload"},
	/* A virtual machine has such a scope too, but no payload. */
	{.parent = "machine.slice", .prefix = "machine-", .suffix = ".scope", .child = "payload"},
	{.parent = "machine.slice", .prefix = "", .suffix = ".scope", .child = "payload"},
	{.prefix = "runc-", .suffix = ".scope"},
	{.prefix = "crun-", .suffix = ".scope"},
};

bool container_is_long_id(const char *text)
{
	return strspn(text, HEX) == CONTAINER_ID_DIGITS && !text[CONTAINER_ID_DIGITS];
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	if (length < tail || strcmp(text + length - tail, suffix) != 0)
		return false;
	text[length - tail] = '\0';
	return true;
}

/* systemd writes a dash inside a unit's name as \x2d. */
static void unescape_dashes(char *text)
{
	for (char *at = text; (at = strstr(at, "\\x2d")); at++) {
		*at = '-';
		memmove(at + 1, at + strlen("\\x2d"), strlen(at + strlen("\\x2d")) + 1);
	}
}

/* ID, ENGINE-ID or ENGINE-ID.scope; or SLICE:ENGINE:ID, where the two cgroup drivers are mixed. */
static bool take_long_id(struct level level, struct container_cgroup *found)
{
	cut_suffix(level.name, ".scope");

	size_t length = strlen(level.name);

	/* conmon watches a container from outside, in a cgroup that is named after it or its pod.
	 */
	if (length < CONTAINER_ID_DIGITS || strstr(level.name, "conmon-") ||
	    !strcmp(level.child, "conmon"))
		return false;

	const char *id = level.name + length - CONTAINER_ID_DIGITS;

	return container_is_long_id(id) && (id == level.name || id[-1] == '-' || id[-1] == ':') &&
	       CONTAINER_KEEP(found->id, id, CONTAINER_ID_DIGITS);
}

static bool take_name(struct level level, struct container_cgroup *found)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_levels); i++) {
		const char *parent = named_levels[i].parent, *child = named_levels[i].child;
		size_t skipped = strlen(named_levels[i].prefix);
		char *name = level.name + skipped;

		if ((parent && strcmp(parent, level.parent) != 0) ||
		    (child && strcmp(child, level.child) != 0) ||
		    strncmp(level.name, named_levels[i].prefix, skipped) != 0 ||
		    !cut_suffix(name, named_levels[i].suffix))
			continue;
		unescape_dashes(name);
		return CONTAINER_KEEP(found->id, name, strlen(name));
	}
	return false;
}

/* podUID, or kubepods-CLASS-podUID.slice with underscores for the dashes. */
static void take_pod_uid(const char *name, struct container_cgroup *found)
{
	const char *pod = strstr(name, "kubepods-") ? strstr(name, "-pod") : NULL;

	pod = pod ? pod + 1 : name;
	if (strncmp(pod, "pod", strlen("pod")) != 0)
		return;

	const char *uid = pod + strlen("pod");
	size_t length = strspn(uid, HEX "-_");

	if (length < POD_UID_DIGITS_MIN || length >= sizeof(found->pod_uid))
		return;
	for (size_t i = 0; i < length; i++)
		found->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	found->pod_uid[length] = '\0';
}

static void take_user(const char *name, struct container_cgroup *found)
{
	char *rest;

	if (strncmp(name, "user-", strlen("user-")) != 0)
		return;

	unsigned long user = strtoul(name + strlen("user-"), &rest, 10);

	if (!strcmp(rest, ".slice"))
		found->user = (uint32_t)user;
}

/* Takes the last name off the first `length` bytes of the path. It is "" once none is left. */
static void pop(const char *path, size_t *length, char name[NAME_MAX + 1])
{
	const char *slash = memrchr(path, '/', *length), *start = slash ? slash + 1 : path;

	snprintf(name, NAME_MAX + 1, "%.*s", (int)(path + *length - start), start);
	*length = slash ? (size_t)(slash - path) : 0;
}

static bool has_level(const char *path, const char *name)
{
	char other[NAME_MAX + 1];

	for (size_t length = strlen(path); length;) {
		pop(path, &length, other);
		if (!strcmp(other, name))
			return true;
	}
	return false;
}

void container_cgroup_parse(const char *path, const char *own_path, struct container_cgroup *found)
{
	bool is_known = *found->id, is_next_to_id = false;
	size_t length = strlen(path);
	struct level level = {0};

	pop(path, &length, level.parent);
	found->is_service |= !strcmp(strrchr(level.parent, '.') ?: "", ".service");
	while (*level.parent) {
		memcpy(level.child, level.name, sizeof(level.name));
		memcpy(level.name, level.parent, sizeof(level.name));
		pop(path, &length, level.parent);
		take_user(level.name, found);
		/* A pod further out is that of another container, inside which this one runs. */
		if (is_next_to_id)
			take_pod_uid(level.name, found);
		is_next_to_id = false;
		if (is_known || has_level(own_path, level.name))
			continue;
		is_next_to_id = take_long_id(level, found);
		is_known = is_next_to_id || take_name(level, found);
		if (is_next_to_id)
			take_pod_uid(level.name, found);
	}
}
