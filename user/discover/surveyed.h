/* What a survey finds: the listeners and the processes that serve the target. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "discover/endpoint.h"
#include "discover/target.h"

#define SURVEY_PLACE_SIZE 224
#define SURVEY_ABSENCE_SIZE 448

/* What a proxy's configuration does with the target's requests. Of several, the last counts. */
enum proxy_use {
	PROXY_NOT_ASKED,
	PROXY_PASSES_NONE,
	PROXY_PASSES_SOME,
	PROXY_PASSES_SCRIPTS, /* all of them, or all that an app inside Apache would take */
	PROXY_UNREAD,
};

/* When the proxies pass a request on. Of several, the last counts. */
enum proxy_bodies {
	BODIES_UNKNOWN,	 /* no configuration was asked */
	BODIES_WHOLE,	 /* once all of its body has come */
	BODIES_STREAMED, /* sooner, or they may */
};

enum upstream_protocol {
	UPSTREAM_UNKNOWN,
	UPSTREAM_HTTP,
	UPSTREAM_FASTCGI,
	UPSTREAM_UWSGI,
	UPSTREAM_AJP,
	UPSTREAM_TLS, /* hooklag reads none from here on */
	UPSTREAM_SCGI,
	UPSTREAM_OTHER,
	UPSTREAM_BYTES, /* whatever the sender spoke */
	UPSTREAM_PROTOCOL_COUNT,
};

enum hop_state {
	HOP_IS_UNKNOWN,
	HOP_IS_HERE,
	HOP_IS_ELSEWHERE,
	HOP_HAS_NO_LISTENER,
};

/* A step from a proxy to an upstream. It holds no text of the proxy's configuration. */
struct survey_hop {
	char proxy[16];
	char address[RECORD_ADDRESS_SIZE]; /* in numbers, or as its listener has it; or "" */
	char place[SURVEY_PLACE_SIZE];	   /* "FILE:LINE", or "" if only a connection shows it */
	enum upstream_protocol protocol;
	enum hop_state state;
};

struct survey_process {
	pid_t pid; /* as hooklag sees it */
	char name[16];
	enum role role;
	enum proxy_use use; /* set in one holder of each listener */
	bool is_either;	    /* an Apache that is the app, but for the requests that it passes on */
	bool is_edge;	    /* holds a socket of the port; otherwise it is behind the proxy */
	/* It has a ring and no epoll. With both, as in Node, the ring is seldom for sockets. */
	bool uses_io_uring;
	bool has_io_uring;
	bool is_32_bit;
};

struct survey_listener {
	char address[RECORD_ADDRESS_SIZE];
	struct endpoint endpoint; /* its port is 0 for a unix socket */
	uint64_t file;		  /* a unix socket's, as sockets.h has it */
	uint32_t inode, netns_inode;
	uint32_t queued, backlog; /* connections not yet accepted, and the limit on them */
	bool is_edge;
	pid_t pid; /* one process that holds it, or 0 if none can be seen */
};

struct survey {
	const struct target *target;
	uint32_t netns_inode;		  /* 0 for a target with any_netns */
	uint16_t ports[TARGET_PORTS_MAX]; /* the target's, or those of its --pid */
	size_t port_count;
	/*
	 * The edge processes; whatever a proxy among them is connected to right now on this host,
	 * through further proxies too; and the upstreams in its configuration, or else PHP-FPM and
	 * uWSGI in the same network namespace.
	 */
	struct survey_process *processes;
	size_t process_count; /* 0 if the port's holder is outside hooklag's pid namespace */
	struct survey_listener *listeners;
	size_t listener_count;
	struct survey_hop *hops; /* only where configurations are read */
	size_t hop_count;
	enum proxy_bodies bodies;
	char absence[SURVEY_ABSENCE_SIZE]; /* if there is no listener: says so, and what there is */
};
