/* A survey in progress, and the ways of adding to it. */
#pragma once

#include <stdio.h>

#include "discover/netns.h"
#include "discover/processes.h"
#include "discover/surveyed.h"

/* Writes one line of cause and remedy, and has the value `status`. */
#define WALK_FAIL(walk, status, ...)                                                               \
	(snprintf((walk)->error, (walk)->error_size, __VA_ARGS__), (status))

#define WALK_HOPS_MAX 256

/* An upstream that a proxy has for another port than the target's. */
struct other_upstream {
	struct endpoint endpoint;
	char path[108];
};

struct walk {
	const struct target *target;
	struct survey *survey;
	struct process_table table;
	struct netns **namespaces; /* the target's first */
	size_t namespace_count;
	bool has_all_namespaces;
	bool reads_configs;
	struct other_upstream *others;
	size_t other_count;
	char *error;
	size_t error_size;
};

/* The walk takes over `diag`. */
struct netns *walk_add_namespace(struct walk *walk, uint32_t inode, int diag);
/* Opens the process's namespace, unless the walk has it already. */
struct netns *walk_namespace_of(struct walk *walk, const struct process *process);
/* Opens every namespace that has a process. */
void walk_open_namespaces(struct walk *walk);

/* Visits the processes that hold the socket. */
void walk_each_holder(struct walk *walk, uint32_t inode, uint32_t netns_inode,
		      void (*visit)(void *context, struct process *process), void *context);
/* The first of them, or NULL. */
struct process *walk_holder_of(struct walk *walk, uint32_t inode, uint32_t netns_inode);

/* None of these adds a process or a listener twice. A listener brings its holders along. */
void walk_add_process(struct walk *walk, struct process *process, bool is_edge);
/* Workers may hold no listener: those of Node's cluster are handed each connection. */
void walk_add_workers(struct walk *walk, struct survey_process parent);
/* Adds whoever holds the socket, and returns the first one's pid, or 0. */
pid_t walk_add_holders(struct walk *walk, uint32_t inode, uint32_t netns_inode, bool is_edge);
void walk_add_listener(struct walk *walk, struct survey_listener listener);
void walk_add_tcp_listener(struct walk *walk, const struct netns *netns,
			   const struct tcp_socket *socket, bool is_edge);
void walk_add_unix_listener(struct walk *walk, const struct netns *netns,
			    const struct unix_socket *socket);
/* Adds no hop twice, and none unless the walk `reads_configs`. */
void walk_add_hop(struct walk *walk, const struct survey_hop *hop);

/* Frees all but the survey. */
void walk_end(struct walk *walk);
