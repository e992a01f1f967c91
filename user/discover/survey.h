/* Finds, from /proc and sock_diag alone, who serves the target's ports. It attaches nothing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "discover/file_identity.h"
#include "discover/sockets.h"
#include "discover/target.h"

struct survey_process {
	pid_t pid; /* as hooklag sees it */
	char name[16];
	enum role role;
	bool is_edge; /* holds a socket of the port; otherwise it is behind the proxy */
	/* It has a ring and no epoll. With both, as in Node, the ring is seldom for sockets. */
	bool uses_io_uring;
	bool has_io_uring;
	bool is_32_bit;
};

struct survey_listener {
	char address[RECORD_ADDRESS_SIZE];
	struct endpoint endpoint; /* its port is 0 for a unix socket */
	uint32_t inode, netns_inode;
	uint32_t queued, backlog; /* connections not yet accepted, and the limit on them */
	bool is_edge;
	pid_t pid; /* one process that holds it, or 0 if none can be seen */
};

/* A connection that has not been accepted, or that holds bytes which nobody has read. */
struct survey_waiter {
	size_t listener; /* an index */
	char peer[RECORD_ADDRESS_SIZE];
	bool accepted;
	int64_t age_us; /* since it was established; if accepted, since its last bytes came */
	uint32_t unread_bytes;
};

struct survey {
	uint32_t netns_inode;
	uint16_t ports[TARGET_PORTS_MAX]; /* the target's, or those of its --pid */
	size_t port_count;
	uint16_t other_ports[TARGET_PORTS_MAX]; /* some of those that listen beside them */
	size_t other_port_count;
	/*
	 * The edge processes; whatever a proxy among them is connected to right now on this host,
	 * through further proxies too; and PHP-FPM in the same network namespace.
	 */
	struct survey_process *processes;
	size_t process_count; /* 0 if the port's holder is outside hooklag's pid namespace */
	struct survey_listener *listeners;
	size_t listener_count;
};

/* Returns 0, or -errno with one line of cause and remedy: -ECONNREFUSED if nothing listens. */
int survey_run(const struct target *target, struct survey *survey, char *error, size_t error_size);
void survey_free(struct survey *survey);

/* 1 if every port of the target has a listener, else 0; or -errno. It looks at no process. */
int survey_is_listening(const struct target *target);

/* Whether the port's servers are proxies that are connected to no app at this moment. */
bool survey_lacks_app(const struct survey *survey);

/* Visits the processes on `other_ports`, among which such a proxy's app is likely to be. */
void survey_nearby(const struct target *target, const struct survey *survey,
		   void (*visit)(void *context, const struct survey_process *process),
		   void *context);

/* The TCP connections that wait at the survey's listeners now, oldest first. Free the result. */
struct survey_waiter *survey_waiters(const struct target *target, const struct survey *survey,
				     size_t *count);

/* The process names that are proxies unless --role says otherwise. Ends with NULL. */
extern const char *const survey_proxy_names[];
enum role survey_role(const struct target *target, const char *process_name);

/*
 * Calls `visit` with an open descriptor for each mapped file of the process that may hold probe
 * sites: its executable and its TLS libraries, opened through /proc/PID/map_files so that a
 * replaced or containerised file is the one in use. Closes it afterwards. Returns 0 or -errno.
 */
int survey_files(pid_t pid, void (*visit)(void *context, int fd, const char *path), void *context);

bool survey_is_32_bit(pid_t pid);

/* Takes off what /proc adds to the path of a file that has been deleted. */
void survey_cut_deleted(char *path);

/* Whether the process runs this file, or has mapped it under this base name. */
bool survey_uses_file(pid_t pid, const struct file_identity *identity, const char *name);

/* The name of a TLS library in the process that hooklag cannot probe ("Java"), or NULL. */
const char *survey_foreign_tls(pid_t pid);

/* Whether the port is one that speaks TLS by convention. Only traffic can show that it does. */
bool survey_is_tls_port(uint16_t port);

/*
 * Why the port's traffic is known from the start to be unreadable, with the process's name; or
 * UNSEEN_NULL. It inspects files only where the edge is on a TLS port.
 */
enum unseen_reason survey_unseen(const struct survey *survey, char process_name[16]);

/*
 * Opens a probe's FILE: as the surveyed processes map it, else as another process runs it (unless
 * netns_inode is 0), else as they see it, else as typed. Returns a descriptor, or -errno.
 */
int survey_open_probe_file(const struct survey *survey, const char *path);
