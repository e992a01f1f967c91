#include "container/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <yajl/yajl_parse.h>

#include "base/file.h"
#include "base/memory.h"

#define FOLDER_DEPTH_MAX 32
#define LINKS_MAX 8
#define JSON_DEPTH_MAX 32
#define KEYS_SIZE 256

struct json_walk {
	container_json_visit *visit;
	void *context;
	char keys[KEYS_SIZE];
	size_t starts[JSON_DEPTH_MAX], depth; /* where the key of each open object starts */
};

bool container_keep(char *out, size_t size, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		char c = text[i];
		bool is_word =
			(c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');

		if (!is_word && (!i || (c != '_' && c != '.' && c != '-')))
			return false;
	}
	/* To the end, so that equal names are equal bytes. */
	if (length) {
		memset(out, 0, size);
		memcpy(out, text, length < size ? length : size - 1);
	}
	return length;
}

/* Puts a link's target in front of the rest of the path. False if that is too long. */
static bool expand_link(char path[PATH_MAX], const char *rest, const char *target, size_t length)
{
	char joined[PATH_MAX];

	if (snprintf(joined, sizeof(joined), "%.*s/%s", (int)length, target, rest ?: "") >=
	    PATH_MAX)
		return false;
	memcpy(path, joined, PATH_MAX);
	return true;
}

/* An O_PATH descriptor, or -1. openat2 would do this, but systemd's RestrictSUIDSGID forbids it. */
static int resolve(int root, const char *wanted)
{
	char path[PATH_MAX], target[PATH_MAX], *rest = path;
	int walked[FOLDER_DEPTH_MAX + 1] = {root}, depth = 0, links = 0;
	bool is_found = root >= 0 && snprintf(path, sizeof(path), "%s", wanted) < PATH_MAX;

	for (const char *name; is_found && (name = strsep(&rest, "/"));) {
		bool is_up = !strcmp(name, "..");

		if (is_up && depth)
			close(walked[depth--]);
		if (is_up || !*name || !strcmp(name, "."))
			continue;

		ssize_t length = readlinkat(walked[depth], name, target, sizeof(target));

		if (length > 0) {
			is_found = ++links <= LINKS_MAX && expand_link(path, rest, target, length);
			rest = path;
			while (*target == '/' && depth)
				close(walked[depth--]);
			continue;
		}
		int fd = depth < FOLDER_DEPTH_MAX
				 ? openat(walked[depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
				 : -1;

		is_found = fd >= 0;
		if (is_found)
			walked[++depth] = fd;
	}
	int handle = is_found && depth ? walked[depth--] : -1;

	while (depth)
		close(walked[depth--]);
	return handle;
}

int container_open(int root, const char *path)
{
	int handle = resolve(root, path);

	return handle < 0 ? -1 : file_reopen(handle);
}

bool container_list(int root, const char *path, bool (*visit)(void *context, const char *name),
		    void *context)
{
	int handle = resolve(root, path);

	if (handle < 0)
		return false;

	int fd = openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : memory_checked(fdopendir(fd));
	const struct dirent *entry;
	bool is_done = false;

	close(handle);
	if (!folder)
		return false;
	for (int i = 0; !is_done && i < CONTAINER_FOLDER_ENTRIES_MAX && (entry = readdir(folder));
	     i++)
		is_done = *entry->d_name != '.' && visit(context, entry->d_name);
	closedir(folder);
	return is_done;
}

static int on_number(void *context, const char *text, size_t length)
{
	const struct json_walk *walk = context;

	walk->visit(walk->context, walk->keys, text, length);
	return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	return on_number(context, (const char *)text, length);
}

static int on_start(void *context)
{
	struct json_walk *walk = context;

	if (walk->depth == JSON_DEPTH_MAX)
		return false;
	walk->starts[walk->depth++] = strlen(walk->keys);
	return true;
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
	struct json_walk *walk = context;
	size_t start = walk->starts[walk->depth - 1];

	snprintf(walk->keys + start, KEYS_SIZE - start, "/%.*s", (int)length, key);
	return true;
}

static int on_end(void *context)
{
	struct json_walk *walk = context;

	walk->keys[walk->starts[--walk->depth]] = '\0';
	return true;
}

/* The collector may read these files before it is confined, and must not keep their secrets. */
static void wipe(void *unused, void *block)
{
	(void)unused;
	if (block)
		explicit_bzero(block, malloc_usable_size(block));
	free(block);
}

static void *allocate(void *unused, size_t size)
{
	(void)unused;
	return memory_checked(malloc(size));
}

static void *move(void *unused, void *block, size_t size)
{
	size_t had = malloc_usable_size(block);
	void *moved = allocate(unused, size);

	if (block)
		memcpy(moved, block, had < size ? had : size);
	wipe(unused, block);
	return moved;
}

bool container_read_json(int root, const char *path, container_json_visit *visit, void *context)
{
	static const yajl_callbacks callbacks = {.yajl_number = on_number,
						 .yajl_string = on_string,
						 .yajl_start_map = on_start,
						 .yajl_map_key = on_key,
						 .yajl_end_map = on_end};
	struct json_walk walk = {.visit = visit, .context = context};
	int fd = container_open(root, path);

	if (fd < 0)
		return false;

	yajl_handle parser =
		yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, move, wipe, NULL}, &walk);
	unsigned char piece[32768];
	ssize_t length, total = 0;

	while ((length = read(fd, piece, sizeof(piece))) > 0 &&
	       (total += length) <= CONTAINER_FILE_BYTES_MAX &&
	       yajl_parse(parser, piece, length) == yajl_status_ok)
		;

	bool is_whole = !length && yajl_complete_parse(parser) == yajl_status_ok;

	explicit_bzero(piece, sizeof(piece));
	yajl_free(parser);
	close(fd);
	return is_whole;
}
