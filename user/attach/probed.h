/*
 * The files that hold probes, and how long each keeps them. Probes follow a file, not a process, so
 * forks and restarts leave no gap.
 */
#pragma once

#include <limits.h>
#include <poll.h>

#include "attach/file_users.h"
#include "attach/placing.h"
#include "discover/mounts.h"

#define PROBED_FILES_MAX 96 /* each takes a fanotify group, of which a user has 128 */
#define PROBED_BARREN_MAX 256

struct kernel_shared;

struct probed_file {
	unsigned purposes; /* 0 in a free slot */
	int fd;
	char path[PATH_MAX];
	struct file_identity identity;
	struct mount_trace mount;
	struct guard guard; /* none while it waits for another try */
	struct file_users users;
	int64_t needed_mono_ns;
	bool is_in_layer; /* `fd` is of the file in an image's layer, below an overlay */
	bool had_probes;  /* a process that is running it may have fired a probe */
	bool shows_role;  /* its probes for FOR_ROLE are in place */
	bool is_idle;	  /* at the last sweep, no process used it */
	bool is_current;  /* the latest file that one of the user's probes has named */
};

/* The owner sets the first four members, and zeroes the rest. */
struct probed {
	struct hooklag_bpf *bpf;
	struct kernel_shared *shared;
	const struct probe_spec *specs; /* by enum target_probe */
	/*
	 * An open file keeps its mount alive. So a file that containers share, and that must
	 * outlast the first of them, is opened in its layer.
	 */
	bool opens_layers;
	char tls_file[64]; /* the name of the first file whose TLS is read, or "" */
	bool told_of_limit;
	struct probed_file files[PROBED_FILES_MAX];
	/* The latest files in which there was nothing to probe, so that they are not read again. */
	struct {
		struct file_identity identity;
		unsigned purposes;
	} barren[PROBED_BARREN_MAX];
	size_t barren_count;
};

/* Probes the file for those of `purposes` that are new for it. `user` needs it, and may be NULL. */
void probed_add(struct probed *probed, int fd, const char *path, unsigned purposes,
		const struct survey_process *user);

/* Fills in what to poll. When any of them is readable, call probed_renew. */
void probed_watch(const struct probed *probed, struct pollfd fds[PROBED_FILES_MAX]);

/* Gets a process whose file has changed, and which may now be running another file. */
typedef void probed_follower(void *context, const struct survey_process *process);

/* Probes anew each file that has been overwritten, or whose guard has died. */
void probed_renew(struct probed *probed, probed_follower *follow, void *context);

/* Removes the probes that nothing needs, and tries again where a guard could not be started. */
void probed_tend(struct probed *probed);

/* Returns when every probe is gone. */
void probed_remove(struct probed *probed);
