/* Keeps an export's place in a file, which one process holds at a time. */
#pragma once

#include "base/complaint.h"
#include "store/follow.h"

struct cursor_file {
	const char *path;
	int fd;
	complaint *complain;
};

/* Fills `fd`, and `cursor` from the file, or with zeroes for a new one. False after a complaint. */
bool cursor_file_open(struct cursor_file *file, struct store_cursor *cursor);
/* On the disk when it returns true. */
bool cursor_file_save(const struct cursor_file *file, const struct store_cursor *cursor);
void cursor_file_close(struct cursor_file *file);
