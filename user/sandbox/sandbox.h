/* Confines the process that parses traffic. docs/security.md says what is left to it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct sandbox_user {
	uid_t uid;
	gid_t gid;
};

/*
 * `name` may also be "UID" or "UID:GID". NULL is the present user, or `nobody` in place of root.
 * False for root or an unknown name.
 */
bool sandbox_find_user(const char *name, struct sandbox_user *user);

/* What sandbox_enter does, but with no filter of system calls. */
const char *sandbox_drop_privilege(const struct sandbox_user *user);

/*
 * Leaves root if the process may, then gives up every capability, core dumps, and all system calls
 * but those for memory, threads, time and the descriptors that are open. Capabilities belong to a
 * thread, so call it before starting any. Returns NULL, or the step that failed, with errno.
 */
const char *sandbox_enter(const struct sandbox_user *user);

/* The same, but the process can still set its terminal's modes, and ask which job has it. */
const char *sandbox_enter_with_terminal(const struct sandbox_user *user);

/* Gives up core dumps, and every capability but those over files' permissions and owners. */
void sandbox_keep_file_rights(void);
