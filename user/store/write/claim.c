#include "store/write/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each key and port has a byte of its own, far past the bytes that SQLite locks. */
#define FIRST_BYTE (1LL << 56)
/* A trace that was just killed keeps its claim until its child has noticed. */
#define TRIES 10
#define PAUSE_US 30000

static struct flock byte_of(const struct claim_part *part)
{
	return (struct flock){.l_type = part->mode == CLAIM_ALONE ? F_WRLCK : F_RDLCK,
			      .l_start = FIRST_BYTE + (off_t)(part->key << 16) + part->port,
			      .l_len = 1};
}

/* Where locks do not work at all, SQLite's own will fail and say so. */
static bool is_taken(const struct claim_part *part, int fd)
{
	struct flock lock = byte_of(part);

	if (part->mode == CLAIM_CHECKED)
		return !fcntl(fd, F_GETLK, &lock) && lock.l_type != F_UNLCK;
	return fcntl(fd, F_SETLK, &lock) && (errno == EAGAIN || errno == EACCES);
}

/* Returns a part that another trace has, or NULL once all are claimed. */
static const struct claim_part *try_parts(const struct claim *claim, int fd)
{
	for (size_t i = 0; i < claim->count; i++) {
		if (is_taken(&claim->parts[i], fd)) {
			fcntl(fd, F_SETLK,
			      &(struct flock){.l_type = F_UNLCK, .l_start = FIRST_BYTE});
			return &claim->parts[i];
		}
	}
	return NULL;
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
	const struct claim_part *taken = try_parts(claim, fd);

	for (int i = 1; taken && i < TRIES; i++) {
		usleep(PAUSE_US);
		taken = try_parts(claim, fd);
	}
	if (!taken)
		return true;

	struct flock lock = byte_of(taken);
	long trace = fcntl(fd, F_GETLK, &lock) ? 0 : parent_of(lock.l_pid);
	char who[64] = "in another pid namespace";

	if (trace)
		snprintf(who, sizeof(who), "pid %ld", trace);
	snprintf(
		error, size,
		"another trace (%s) already writes port %u to %s, and each callback would be stored "
		"twice; stop that trace, or give this one another --db",
		who, taken->port, path);
	return false;
}
