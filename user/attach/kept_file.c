#include "attach/kept_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define CLONE_MOUNT 1 /* OPEN_TREE_CLONE, which older C libraries lack */

/* Only a mount of hooklag's own namespace can be copied, so the file is looked for there. */
static int copy_mount(int fd)
{
	char link[FILE_LINK_SIZE], path[PATH_MAX] = "";
	struct stat wanted, found;
	int handle = readlink(file_link(fd, link), path, sizeof(path) - 1) < 0
			     ? -1
			     : (int)syscall(SYS_open_tree, AT_FDCWD, path, CLONE_MOUNT | O_CLOEXEC);

	if (handle >= 0 && (fstat(fd, &wanted) || fstat(handle, &found) ||
			    wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino)) {
		close(handle);
		return -1;
	}
	return handle;
}

int kept_file_open(int fd)
{
	char link[FILE_LINK_SIZE];
	int handle = copy_mount(fd);

	return file_reopen(handle >= 0 ? handle : open(file_link(fd, link), O_PATH | O_CLOEXEC));
}
