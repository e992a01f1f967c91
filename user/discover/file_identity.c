#include "discover/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LINK_SIZE 32
#define CLONE_MOUNT 1 /* OPEN_TREE_CLONE, which older C libraries lack */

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

static const char *link_of(int fd, char link[LINK_SIZE])
{
	snprintf(link, LINK_SIZE, "/proc/self/fd/%d", fd);
	return link;
}

/* To open a device or a FIFO for reading could act or block. */
int file_reopen(int handle)
{
	char link[LINK_SIZE];
	struct stat file;
	int fd = -ENOEXEC;

	if (handle < 0)
		return -errno;
	if (!fstat(handle, &file) && S_ISREG(file.st_mode)) {
		fd = open(link_of(handle, link), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		fd = fd < 0 ? -errno : fd;
	}
	close(handle);
	return fd;
}

/* Only a mount of hooklag's own namespace can be copied, so the file is looked for there. */
static int copy_mount(int fd)
{
	char link[LINK_SIZE], path[PATH_MAX] = "";
	struct stat wanted, found;
	int handle = readlink(link_of(fd, link), path, sizeof(path) - 1) < 0
			     ? -1
			     : (int)syscall(SYS_open_tree, AT_FDCWD, path, CLONE_MOUNT | O_CLOEXEC);

	if (handle >= 0 && (fstat(fd, &wanted) || fstat(handle, &found) ||
			    wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino)) {
		close(handle);
		return -1;
	}
	return handle;
}

int file_open_to_keep(int fd)
{
	char link[LINK_SIZE];
	int handle = copy_mount(fd);

	return file_reopen(handle >= 0 ? handle : open(link_of(fd, link), O_PATH | O_CLOEXEC));
}
