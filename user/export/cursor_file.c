#include "export/cursor_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The line has a fixed length and fits a disk sector, so a crash cannot leave half of it. */
#define LINE_SIZE 128
#define LINE(number) "hooklag cursor 1 " number " " number " " number "\n"

static bool parse(const char *line, struct store_cursor *cursor)
{
	int end = 0;

	return sscanf(line, LINE("%20" SCNd64) "%n", &cursor->database, &cursor->callback,
		      &cursor->mark, &end) == 3 &&
	       !line[end] && line[end - 1] == '\n';
}

bool cursor_file_open(struct cursor_file *file, struct store_cursor *cursor)
{
	char line[LINE_SIZE] = "";
	ssize_t length = -1;

	*cursor = (struct store_cursor){0};
	file->fd = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (file->fd >= 0 && !flock(file->fd, LOCK_EX | LOCK_NB))
		length = pread(file->fd, line, sizeof(line) - 1, 0);
	if (length == 0 || (length > 0 && parse(line, cursor)))
		return true;
	if (length > 0)
		file->complain("%s is not a cursor of this version of hooklag; name another file "
			       "with --cursor",
			       file->path);
	else if (errno == EWOULDBLOCK)
		file->complain("another export is using the cursor %s; stop that one first",
			       file->path);
	else
		file->complain("cannot keep the cursor in %s: %s; name another file with --cursor",
			       file->path, strerror(errno));
	cursor_file_close(file);
	return false;
}

bool cursor_file_save(const struct cursor_file *file, const struct store_cursor *cursor)
{
	char line[LINE_SIZE];
	int length = snprintf(line, sizeof(line), LINE("%20" PRId64), cursor->database,
			      cursor->callback, cursor->mark);

	errno = ENOSPC; /* what a short write means */
	if (pwrite(file->fd, line, length, 0) == length && !fdatasync(file->fd))
		return true;
	file->complain("cannot save the cursor in %s: %s; check that disk", file->path,
		       strerror(errno));
	return false;
}

void cursor_file_close(struct cursor_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}
