/*
 * What a proxy's configuration says of where requests go. It is read as it is on disk, in the
 * process's own root. Nothing but the upstreams is kept, and no text of it may be shown.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "discover/statements.h"
#include "discover/surveyed.h"

#define CONFIG_NAME_SIZE 128
#define CONFIG_PORTS_MAX 16

/* A virtual server, or a pool of upstreams. Section 0 is what stands outside all others. */
struct config_section {
	char name[CONFIG_NAME_SIZE]; /* by which a route can lead to it, or "" */
	bool is_pool;		     /* it takes no request but by such a route */
	bool passes_bytes;	     /* it hands connections on, and reads no request */
	uint16_t ports[CONFIG_PORTS_MAX];
	size_t port_count; /* 0 if it serves any */
};

struct config_route {
	size_t section;
	/* An address, a host or a section's name, with no scheme or user; "" if it is computed. */
	char target[CONFIG_NAME_SIZE];
	uint16_t default_port;
	enum upstream_protocol protocol; /* UPSTREAM_UNKNOWN leaves it to the route that led here */
	bool takes_all_scripts;		 /* from a module that would run them inside Apache */
	char place[SURVEY_PLACE_SIZE];	 /* "FILE:LINE" */
};

struct config {
	struct config_section *sections;
	struct config_route *routes;
	size_t section_count, route_count;
	bool is_whole;	     /* every file was found and understood */
	bool streams_bodies; /* against the habit of its dialect */

	/* While it is read. */
	pid_t pid;
	const struct config_dialect *dialect;
	char folder[PATH_MAX]; /* from which the paths of included files start */
	const char *file;
	size_t section, outer_section, bytes_left;
	unsigned depth, section_depth, file_depth, files_left;
	bool has_lone_site;
	bool in_stream; /* new sections pass bytes on */
	enum upstream_protocol block_protocol;
};

struct config_dialect {
	enum syntax syntax;
	const char *flags[2];	 /* that name a file on the command line */
	const char *defaults[4]; /* tried in turn; a relative one starts at the program's folder */
	void (*take)(struct config *config, const struct statement *statement);
	bool buffers_bodies; /* it passes a request on only once all of it has come */
};

/* `dialect` may be NULL, and the result is then not whole. Free it in any case. */
void config_read(struct config *config, const struct config_dialect *dialect, pid_t pid);
void config_free(struct config *config);

/* The whole text of a small file in the process's root, to be freed; or NULL. */
char *config_load(pid_t pid, const char *path);
/* The same for its command line, with spaces between the words. */
char *config_command_line(pid_t pid);

/* The rest is for the dialects. */

/* `pattern` may have wildcards, or be a folder. */
void config_include(struct config *config, const char *pattern, bool is_optional);
struct config_section *config_begin_section(struct config *config, const char *name, bool is_pool);
/* Adds the port of a listening address, such as "443" or "[::]:443", to the current section. */
void config_add_port(struct config *config, const char *address, uint16_t otherwise);
/* `url` is an address or a URL, whose scheme replaces `protocol`. */
struct config_route *config_add_route(struct config *config, const struct statement *statement,
				      const char *url, enum upstream_protocol protocol);
