#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define DELETED " (deleted)"

bool file_identify(int fd, struct file_identity *identity)
{
	struct statfs system;

	identity->is_on_overlay = !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
	return !fstat(fd, &identity->status);
}

static bool is_at(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool has_same_stamps(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && is_at(a->st_mtim, b->st_mtim) &&
	       is_at(a->st_ctim, b->st_ctim);
}

bool file_is_same(const struct file_identity *a, const struct file_identity *b)
{
	if (a->status.st_ino != b->status.st_ino)
		return false;
	/*
	 * A uprobe lands in the file below an overlay. Containers of one image share that file and
	 * its stamps, though each shows it on a device of its own.
	 */
	return a->status.st_dev == b->status.st_dev ||
	       (a->is_on_overlay && b->is_on_overlay && has_same_stamps(&a->status, &b->status));
}

bool file_is_untouched(const struct file_identity *a, const struct file_identity *b)
{
	return file_is_same(a, b) && has_same_stamps(&a->status, &b->status);
}

const char *file_link(int fd, char link[FILE_LINK_SIZE])
{
	snprintf(link, FILE_LINK_SIZE, "/proc/self/fd/%d", fd);
	return link;
}

/* Only a regular file is opened, since opening a device can act on it, and a FIFO can block. */
int file_reopen(int handle)
{
	char link[FILE_LINK_SIZE];
	struct stat file;
	int fd = -ENOEXEC;

	if (handle < 0)
		return -errno;
	if (!fstat(handle, &file) && S_ISREG(file.st_mode)) {
		fd = open(file_link(handle, link), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		fd = fd < 0 ? -errno : fd;
	}
	close(handle);
	return fd;
}

int file_open(const char *path)
{
	return file_reopen(open(path, O_PATH | O_CLOEXEC));
}

void file_cut_deleted(char *path)
{
	size_t length = strlen(path);

	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
}
