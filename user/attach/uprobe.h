/*
 * One uprobe, in every process that maps a file. It is one descriptor, and the kernel has removed
 * it by the time that closing it returns, which a guard relies on.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"

struct hooklag_bpf;

struct uprobe {
	uint64_t file_offset, semaphore_file_offset, cookie;
	int program_fd;
	int group; /* below GUARD_PROBES_MAX; a group is placed whole, or not at all */
};

/* Call it before the programs are loaded. */
void uprobe_prepare(struct hooklag_bpf *bpf);

/* A new descriptor of what to attach, so that the named program gets this cookie; or -errno. */
int uprobe_program(struct hooklag_bpf *bpf, const char *name, uint64_t cookie);

/* Returns the probe's descriptor, or -errno. */
int uprobe_attach(const struct uprobe *uprobe, int file_fd);

/* The words for an error of uprobe_program or uprobe_attach. */
const char *uprobe_failure(int status);
