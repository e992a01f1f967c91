#include "attach/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "bpf/events.h"
#include "hooklag.skel.h"
#include "record/record.h"

/* Debian 12's libbpf and headers are older than links for uprobes, which came in Linux 6.6. */
#define ATTACH_UPROBE_MULTI 48
#define KERNEL_ENOTSUPP 524 /* it has no name outside the kernel */
#define SEMAPHORE_SHIFT 32  /* in a perf event's config */

#define LICENSE "Dual MIT/GPL"
#define INSTRUCTION(operation, to, from, offset, number)                                           \
	{                                                                                          \
		.code = (operation), .dst_reg = (to), .src_reg = (from), .off = (offset),          \
		.imm = (int32_t)(number)                                                           \
	}
#define SET(to, number) INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number)
#define COPY(to, from) INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define SET_64(to, kind, number)                                                                   \
	INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, to, kind, 0, number),                               \
		INSTRUCTION(0, 0, 0, 0, (uint64_t)(number) >> 32)
#define POINT(to, slot) COPY(to, BPF_REG_10), INSTRUCTION(BPF_ALU64 | BPF_ADD, to, 0, 0, slot)
#define STORE(slot, size, from) INSTRUCTION(BPF_STX | BPF_MEM | (size), BPF_REG_10, from, slot, 0)
#define CALL(helper) INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define RETURN_0 SET(BPF_REG_0, 0), INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
/* A function that fills a frame, and calls the one after it. */
#define LARGE_FRAME                                                                                \
	SET(BPF_REG_0, 0), STORE(-496, BPF_DW, BPF_REG_0),                                         \
		INSTRUCTION(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 2), RETURN_0

struct multi_link_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies; /* pointers */
	uint32_t count, flags, pid, unused;
};

static int attach_link(const struct uprobe *uprobe, const char *path)
{
	struct multi_link_request request = {
		.program_fd = uprobe->program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)&uprobe->file_offset,
		.semaphore_offsets = (uintptr_t)&uprobe->semaphore_file_offset,
		.cookies = (uintptr_t)&uprobe->cookie,
		.count = 1,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return fd < 0 ? -errno : fd;
}

/* A kernel that has links for uprobes refuses a folder as their file with EBADF. */
static bool has_links(void)
{
	static const struct bpf_insn nothing[] = {RETURN_0};
	static enum truth known;

	if (!known) {
		LIBBPF_OPTS(bpf_prog_load_opts, options,
			    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
		struct uprobe trial = {.program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL,
								   LICENSE, nothing,
								   ARRAY_SIZE(nothing), &options)};

		known = trial.program_fd >= 0 && attach_link(&trial, "/") == -EBADF ? TRUTH_TRUE
										    : TRUTH_FALSE;
		if (trial.program_fd >= 0)
			close(trial.program_fd);
	}
	return known == TRUTH_TRUE;
}

/*
 * Whether a program gets a per-CPU stack in spite of a tail call that is never reached; see
 * uprobe_begin. The trial's seven large frames fit only on such a stack, so its load is the answer.
 */
static bool needs_live_tail_call(void)
{
	static const struct bpf_insn trial[] = {
		SET(BPF_REG_0, 0), INSTRUCTION(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 1, 0),
		CALL(tail_call),   LARGE_FRAME,
		LARGE_FRAME,	   LARGE_FRAME,
		LARGE_FRAME,	   LARGE_FRAME,
		LARGE_FRAME,	   LARGE_FRAME,
		RETURN_0,
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, LICENSE, trial, ARRAY_SIZE(trial), NULL);

	return fd >= 0 && !close(fd);
}

void uprobe_prepare(struct hooklag_bpf *bpf)
{
	struct settings *settings = &bpf->rodata->settings;
	struct bpf_program *program;

	settings->uses_stubs = !has_links();
	settings->makes_tail_call = needs_live_tail_call();
	/* Made only if needed: the kernel leaks a program array that is listed as it is freed. */
	bpf_map__set_autocreate(bpf->maps.stub_targets,
				settings->uses_stubs || settings->makes_tail_call);
	bpf_map__set_autocreate(bpf->maps.stub_cookies, settings->uses_stubs);
	bpf_object__for_each_program(program, bpf->obj)
		if (has_links() && bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			bpf_program__set_expected_attach_type(
				program, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
}

/*
 * A perf event can carry a cookie only from Linux 5.15, and only through a link, which frees the
 * event some time after it is closed. So a stub leaves the cookie in a map, and jumps to the
 * program.
 */
static int load_stub(struct hooklag_bpf *bpf, uint32_t index, int target_fd, uint64_t cookie)
{
	enum {
		THREAD_SLOT = -4,
		COOKIE_SLOT = -16
	};
	int targets = bpf_map__fd(bpf->maps.stub_targets);
	const struct bpf_insn stub[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		CALL(get_current_pid_tgid),
		STORE(THREAD_SLOT, BPF_W, BPF_REG_0),
		SET_64(BPF_REG_0, 0, cookie),
		STORE(COOKIE_SLOT, BPF_DW, BPF_REG_0),
		SET_64(BPF_REG_1, BPF_PSEUDO_MAP_FD, bpf_map__fd(bpf->maps.stub_cookies)),
		POINT(BPF_REG_2, THREAD_SLOT),
		POINT(BPF_REG_3, COOKIE_SLOT),
		SET(BPF_REG_4, BPF_ANY),
		CALL(map_update_elem),
		COPY(BPF_REG_1, BPF_REG_6),
		SET_64(BPF_REG_2, BPF_PSEUDO_MAP_FD, targets),
		SET(BPF_REG_3, index),
		CALL(tail_call),
		RETURN_0,
	};
	uint32_t present;
	/* Replacing a target would patch the code of the stubs that are running. */
	int status = bpf_map_lookup_elem(targets, &index, &present)
			     ? bpf_map_update_elem(targets, &index, &target_fd, BPF_ANY)
			     : 0;

	return status ? status
		      : bpf_prog_load(BPF_PROG_TYPE_KPROBE, "hooklag_stub", LICENSE, stub,
				      ARRAY_SIZE(stub), NULL);
}

int uprobe_program(struct hooklag_bpf *bpf, const char *name, uint64_t cookie)
{
	struct bpf_program *program;
	uint32_t index = 0;

	bpf_object__for_each_program(program, bpf->obj) {
		if (!strcmp(bpf_program__name(program), name))
			break;
		index += bpf_program__type(program) == BPF_PROG_TYPE_KPROBE;
	}
	if (!has_links())
		return load_stub(bpf, index, bpf_program__fd(program), cookie);

	int fd = fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
}

static int attach_event(const struct uprobe *uprobe, const char *path)
{
	FILE *file = fopen(UPROBE_TYPE_PATH, "re");
	char type[16] = "";

	if (!file)
		return -errno;

	struct perf_event_attr event = {
		.type = fgets(type, sizeof(type), file) ? strtoul(type, NULL, 10) : UINT32_MAX,
		.size = sizeof(event),
		.config = uprobe->semaphore_file_offset << SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = uprobe->file_offset,
	};

	fclose(file);
	if (uprobe->semaphore_file_offset >> SEMAPHORE_SHIFT)
		return -EFBIG;

	int fd = (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
	int status = fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, uprobe->program_fd) ? -errno : fd;

	if (status < 0 && fd >= 0)
		close(fd);
	return status;
}

int uprobe_attach(const struct uprobe *uprobe, int file_fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	return has_links() ? attach_link(uprobe, path) : attach_event(uprobe, path);
}

const char *uprobe_failure(int status)
{
	if (status == -KERNEL_ENOTSUPP || status == -EOPNOTSUPP || status == -ENOEXEC)
		return "the kernel cannot put a probe on that instruction";
	return strerror(-status);
}
