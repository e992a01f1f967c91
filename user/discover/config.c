#include "discover/config.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "discover/mapping.h"
#include "discover/process_files.h"

#define FILE_BYTES_MAX (8 << 20)
#define BYTES_MAX (64 << 20)
#define FILES_MAX 4096
#define FILE_DEPTH_MAX 8
#define ITEMS_MAX 16384 /* of sections, and of routes */

static const struct {
	const char *name;
	enum upstream_protocol protocol;
	uint16_t port;
} schemes[] = {
	{"http", UPSTREAM_HTTP, 80},	 {"ws", UPSTREAM_HTTP, 80},
	{"h2c", UPSTREAM_HTTP, 80},	 {"grpc", UPSTREAM_HTTP, 0},
	{"https", UPSTREAM_TLS, 443},	 {"wss", UPSTREAM_TLS, 443},
	{"h2", UPSTREAM_TLS, 443},	 {"grpcs", UPSTREAM_TLS, 0},
	{"suwsgi", UPSTREAM_TLS, 0},	 {"fcgi", UPSTREAM_FASTCGI, 8000},
	{"uwsgi", UPSTREAM_UWSGI, 3031}, {"ajp", UPSTREAM_AJP, 8009},
	{"scgi", UPSTREAM_SCGI, 4000},	 {"balancer", UPSTREAM_UNKNOWN, 0},
};

static char *load(int fd, size_t size_max)
{
	char *text = memory_checked(malloc(size_max + 1));
	size_t size = 0;
	ssize_t got = -1;

	while (fd >= 0 && size <= size_max &&
	       (got = read(fd, text + size, size_max + 1 - size)) > 0)
		size += got;
	if (fd >= 0)
		close(fd);
	if (got) {
		free(text);
		return NULL;
	}
	/* The words of a command line end with zeros. */
	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	text[size] = '\0';
	return text;
}

char *config_load(pid_t pid, const char *path)
{
	return load(mapping_open_path(pid, path), FILE_BYTES_MAX);
}

char *config_command_line(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	return load(open(path, O_RDONLY | O_CLOEXEC), 1 << 16);
}

/* Returns false if it cannot be read, or is past a limit. */
static bool read_file(struct config *config, const char *path)
{
	char *text = config->files_left && config->file_depth < FILE_DEPTH_MAX
			     ? config_load(config->pid, path)
			     : NULL;
	bool fits = text && strlen(text) <= config->bytes_left;

	config->files_left -= config->files_left > 0;
	if (fits) {
		struct statements statements = {text, config->dialect->syntax, 0};
		struct statement *statement = memory_checked(malloc(sizeof(*statement)));
		const char *outer = config->file;

		config->bytes_left -= strlen(text);
		config->file = path;
		config->file_depth++;
		while (statements_next(&statements, statement)) {
			config->depth += statement->opens;
			config->dialect->take(config, statement);
			if (statement->closes && config->depth == config->section_depth)
				config->section = config->section_depth = 0;
			config->is_whole &= !statement->closes || config->depth;
			config->depth -= statement->closes && config->depth;
		}
		config->file_depth--;
		config->file = outer;
		free(statement);
	}
	free(text);
	return fits;
}

/* The names are listed through the process's root, and each file is then opened inside it. */
static void read_matches(struct config *config, const char *pattern, bool is_optional)
{
	char outside[PATH_MAX + 64];
	int root_length = snprintf(outside, sizeof(outside), "/proc/%d/root", config->pid);
	glob_t found = {0};

	snprintf(outside + root_length, sizeof(outside) - root_length, "%s", pattern);
	if (!config->files_left || glob(outside, GLOB_MARK, NULL, &found))
		config->is_whole &= is_optional && config->files_left;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i] + root_length;

		if (path[strlen(path) - 1] != '/') {
			config->is_whole &= read_file(config, path);
		} else if (config->file_depth < FILE_DEPTH_MAX && config->files_left) {
			snprintf(outside, sizeof(outside), "%s*", path);
			config->file_depth++;
			config->files_left--;
			read_matches(config, outside, true);
			config->file_depth--;
		} else {
			config->is_whole = false;
		}
	}
	globfree(&found);
}

void config_include(struct config *config, const char *pattern, bool is_optional)
{
	char path[PATH_MAX];

	if (strchr(pattern, '$') ||
	    snprintf(path, sizeof(path), "%s/%s", *pattern == '/' ? "" : config->folder,
		     pattern + (*pattern == '/')) >= (int)sizeof(path))
		config->is_whole = false;
	else
		read_matches(config, path, is_optional || strpbrk(pattern, "*?["));
}

struct config_section *config_begin_section(struct config *config, const char *name, bool is_pool)
{
	if (config->section_count < ITEMS_MAX)
		ARRAY_PUSH(config->sections, config->section_count)->is_pool = is_pool;
	else
		config->is_whole = false;
	config->section = config->section_count - 1;
	config->section_depth = config->depth;

	struct config_section *section = &config->sections[config->section];

	snprintf(section->name, sizeof(section->name), "%s", name);
	return section;
}

void config_add_port(struct config *config, const char *address, uint16_t otherwise)
{
	struct config_section *section = &config->sections[config->section];
	const char *colon = strrchr(address, ':'), *digits = colon ? colon + 1 : address;
	char *end;
	unsigned long port = strtoul(digits, &end, 10);

	/* With a variable, a range or too many, the section is taken to serve every port. */
	if (strpbrk(address, "${") || (end != digits && *end == '-'))
		port = 0;
	else if (end == digits || *end == '.' || *end == ']')
		port = otherwise;
	if (section->port_count < CONFIG_PORTS_MAX)
		section->ports[section->port_count++] = port;
	else
		section->ports[0] = 0;
}

/* Returns what follows the scheme. */
static const char *take_scheme(struct config_route *route, const char *url)
{
	const char *end = strstr(url, "://");

	/* A path may start with further slashes, as in unix:///run/app.sock. */
	if (!end || !strncmp(url, "unix:", strlen("unix:")))
		return url;
	route->protocol = UPSTREAM_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		if (strlen(schemes[i].name) == (size_t)(end - url) &&
		    !strncasecmp(url, schemes[i].name, end - url)) {
			route->protocol = schemes[i].protocol;
			route->default_port = schemes[i].port;
		}
	}
	return end + strlen("://");
}

static void take_url(struct config_route *route, const char *url)
{
	/* Apache writes unix:/PATH|SCHEME://HOST, and nginx SCHEME://unix:/PATH:/URI. */
	const char *bar = strchr(url, '|'), *rest = take_scheme(route, bar ? bar + 1 : url);

	if (bar)
		rest = url;

	bool is_unix = !strncmp(rest, "unix", 4) && rest[4] && strchr(":@/", rest[4]);
	const char *start = is_unix ? rest + strlen("unix:") : rest;
	size_t length = strcspn(start, is_unix || *start == '/' ? ":|" : "/?");
	const char *user_end = is_unix ? NULL : strrchr(start, '@');

	/* A password may have a slash in it, and its start must not pass for an address. */
	if (user_end && user_end >= start + length)
		return;
	if (user_end) {
		length -= user_end + 1 - start;
		start = user_end + 1;
	}
	if (length < sizeof(route->target) && strcspn(start, "${%") >= length)
		memcpy(route->target, start, length);
}

struct config_route *config_add_route(struct config *config, const struct statement *statement,
				      const char *url, enum upstream_protocol protocol)
{
	struct config_route *route = config->route_count < ITEMS_MAX
					     ? ARRAY_PUSH(config->routes, config->route_count)
					     : &config->routes[ITEMS_MAX - 1];

	config->is_whole &= config->route_count < ITEMS_MAX;
	*route = (struct config_route){
		.section = config->section, .protocol = protocol, .default_port = 80};
	snprintf(route->place, sizeof(route->place), "%.200s:%u", config->file, statement->line);
	take_url(route, url);
	return route;
}

static void read_main_file(struct config *config, const char *folder, const char *path)
{
	char whole[PATH_MAX];

	if (snprintf(whole, sizeof(whole), "%s/%s", *path == '/' ? "" : folder,
		     path + (*path == '/')) >= (int)sizeof(whole))
		config->is_whole = false;
	memcpy(config->folder, whole, sizeof(whole));
	*strrchr(config->folder, '/') = '\0';
	read_matches(config, whole, false);
}

/* Returns whether the command line names any file. */
static bool read_named_files(struct config *config)
{
	char path[64], folder[PATH_MAX] = "", *rest;
	bool is_next = false, has_any = false;

	snprintf(path, sizeof(path), "/proc/%d/cwd", config->pid);
	if (readlink(path, folder, sizeof(folder) - 1) < 0)
		config->is_whole = false;

	/* nginx rewrites its command line as one word, so spaces part words too. */
	char *line = config_command_line(config->pid);

	for (char *word = line ? strtok_r(line, " =", &rest) : NULL; word;
	     word = strtok_r(NULL, " =", &rest)) {
		if (is_next)
			read_main_file(config, folder, word);
		has_any |= is_next;
		is_next = false;
		for (size_t i = 0; i < ARRAY_SIZE(config->dialect->flags); i++)
			is_next |= config->dialect->flags[i] &&
				   !strcmp(word, config->dialect->flags[i]);
	}
	free(line);
	return has_any;
}

static bool read_default_file(struct config *config)
{
	char link[64], program[PATH_MAX], path[2 * PATH_MAX];

	if (process_files_program(config->pid, link, program))
		return false;

	const char *folder = dirname(program);

	for (size_t i = 0; i < ARRAY_SIZE(config->dialect->defaults); i++) {
		const char *each = config->dialect->defaults[i];

		if (!each)
			break;
		snprintf(path, sizeof(path), "%s/%s", *each == '/' ? "" : folder, each);

		int fd = mapping_open_path(config->pid, path);

		if (fd >= 0) {
			close(fd);
			read_main_file(config, folder, each);
			return true;
		}
	}
	return false;
}

void config_read(struct config *config, const struct config_dialect *dialect, pid_t pid)
{
	*config = (struct config){.is_whole = true,
				  .pid = pid,
				  .dialect = dialect,
				  .bytes_left = BYTES_MAX,
				  .files_left = FILES_MAX};
	config_begin_section(config, "", false);
	if (!dialect || !(read_named_files(config) || read_default_file(config)) || config->depth)
		config->is_whole = false;
}

void config_free(struct config *config)
{
	free(config->sections);
	free(config->routes);
}
