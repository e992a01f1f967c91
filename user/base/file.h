/* Opens a process's file safely, and tells whether two descriptors lead to the same one. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define FILE_LINK_SIZE 32

struct file_identity {
	struct stat status;
	bool is_on_overlay;
};

bool file_identify(int fd, struct file_identity *identity);

/*
 * Whether one uprobe would land in both, whatever has been written to them. Keep a file open for as
 * long as this is asked of it, because a deleted file's inode number is reused.
 */
bool file_is_same(const struct file_identity *a, const struct file_identity *b);

/* Whether they are the same file, and its size and times have not changed. */
bool file_is_untouched(const struct file_identity *a, const struct file_identity *b);

/* These open a regular file for reading, or return -errno. The first closes its O_PATH `handle`. */
int file_reopen(int handle);
int file_open(const char *path);

/* The descriptor's path in /proc/self/fd. */
const char *file_link(int fd, char link[FILE_LINK_SIZE]);

/* Takes off what /proc adds to the path of a file that has been deleted. */
void file_cut_deleted(char *path);
