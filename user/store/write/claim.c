#include "store/write/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/container.h"

/* Each key and port has a byte of its own, far past the bytes that SQLite locks. */
#define FIRST_BYTE (1LL << 56)
_Static_assert(FIRST_BYTE + (CLAIM_KEY_LIMIT << 16) <= POSTED_FIRST_BYTE, "the two must not meet");
/* A trace that was just killed keeps its claim until its child has noticed. */
#define TRIES 10
#define PAUSE_US 30000

static struct flock byte_of(const struct claim_part *part)
{
	return (struct flock){.l_type = part->mode == CLAIM_ALONE ? F_WRLCK : F_RDLCK,
			      .l_start = FIRST_BYTE + (off_t)(part->key << 16) + part->port,
			      .l_len = 1};
}

struct clash {
	const struct claim *claim;
	uint16_t port;
	pid_t holder;
};

/* Where locks do not work at all, SQLite's own will fail and say so. */
static bool is_taken(const struct claim_part *part, int fd, struct clash *clash)
{
	struct flock lock = byte_of(part);
	bool is_refused = part->mode != CLAIM_CHECKED && fcntl(fd, F_SETLK, &lock) &&
			  (errno == EAGAIN || errno == EACCES);
	bool is_held = !fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK;

	clash->port = part->port;
	clash->holder = is_held ? lock.l_pid : 0;
	return is_refused || is_held;
}

static bool is_shared_with(void *context, const struct posted_pattern *pattern, pid_t holder)
{
	struct clash *clash = context;
	const struct claim *claim = clash->claim;
	bool is_shared = false;

	for (size_t i = 0; i < claim->pattern_count; i++)
		is_shared |= !memcmp(&claim->patterns[i], pattern, sizeof(*pattern));
	for (size_t i = 0; i < claim->server_count; i++)
		is_shared |= claim->servers[i].port == pattern->port &&
			     container_matches(&claim->servers[i].container, pattern->text);
	clash->port = pattern->port;
	clash->holder = holder;
	return is_shared;
}

static bool try_claim(const struct claim *claim, int fd, struct clash *clash)
{
	bool clashes = false;

	posted_write(fd, claim->patterns, claim->pattern_count);
	for (size_t i = 0; i < claim->count && !clashes; i++)
		clashes = is_taken(&claim->parts[i], fd, clash);
	if (!clashes && !posted_each(fd, is_shared_with, clash))
		return true;
	fcntl(fd, F_SETLK, &(struct flock){.l_type = F_UNLCK, .l_start = FIRST_BYTE});
	return false;
}

/* 0 for a process that this pid namespace does not show. */
static long parent_of(pid_t pid)
{
	char line[256];
	long parent = 0;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);

	FILE *status = fopen(line, "re");

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "PPid:", strlen("PPid:")))
			parent = strtol(line + strlen("PPid:"), NULL, 10);
	fclose(status);
	return parent;
}

bool claim_take(const struct claim *claim, int fd, const char *path, char *error, size_t size)
{
	struct clash clash = {.claim = claim};

	for (int i = 0; i < TRIES; i++) {
		if (i)
			usleep(PAUSE_US);
		if (try_claim(claim, fd, &clash))
			return true;
	}

	long trace = parent_of(clash.holder);
	char who[64] = "in another pid namespace";

	if (trace)
		snprintf(who, sizeof(who), "pid %ld", trace);
	snprintf(
		error, size,
		"another trace (%s) already writes port %u to %s, and each callback would be stored "
		"twice; stop that trace, or give this one another --db",
		who, clash.port, path);
	return false;
}
