/* Tells whether two descriptors lead to the file that one uprobe would land in. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct file_identity {
	struct stat status;
	bool is_on_overlay;
};

bool file_identify(int fd, struct file_identity *identity);

/* The same file, whatever has been written to it. An inode's number is reused once it is closed. */
bool file_is_same(const struct file_identity *a, const struct file_identity *b);

/* The same file, with nothing written to it or done to it between the two. */
bool file_is_untouched(const struct file_identity *a, const struct file_identity *b);

/* Closes an O_PATH descriptor and opens its file for reading, if that is a regular one; or -errno.
 */
int file_reopen(int handle);

/* Opens the file anew, to be kept: where it can, in a way that does not keep its mount busy. */
int file_open_to_keep(int fd);
