#include "attach/tracepoints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "attach/apps.h"
#include "attach/halves.h"
#include "attach/perf_tracepoint.h"
#include "attach/run_here.h"
#include "base/array.h"
#include "bpf/events.h"
#include "hooklag.skel.h"

/* In the order of attaching: ends before starts, so that nothing is seen to start and never end. */
/* clang-format off */
static const char *const programs[] = {
	"app_exits", "app_execs", "app_forks",
	"thread_exits", "process_execs", "process_forks", "thread_wakes", "cpu_switches",
	"packet_arrives", "packet_dropped", "socket_ends", "reset_arrives", "state_changes",
	/* Of each of these rows, only one program is loaded. */
	"syscall_ends", "fast_call_ends", "perf_call_ends",
	"syscall_begins", "fast_call_begins", "perf_call_begins",
};
/* clang-format on */

/* The descriptor that holds a program in place is never closed. */
static int attach(const struct bpf_program *program)
{
	int fd = halves_program_fd(program);

	if (fd < 0)
		return 0;
	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
		return perf_tracepoint_attach(strchr(bpf_program__section_name(program), '/') + 1,
					      fd);
	return bpf_raw_tracepoint_open(NULL, fd) < 0 ? -errno : 0;
}

int tracepoints_attach(struct hooklag_bpf *bpf, const struct survey *survey, char *error,
		       size_t error_size)
{
	RUN_HERE(bpf->progs.attacher_shown, 0);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(bpf->obj, programs[i]);
		bool is_optional = program == bpf->progs.packet_dropped;
		int status = attach(program);

		if (!status)
			continue;
		snprintf(error, error_size, "cannot attach to %s (%s); %s",
			 bpf_program__section_name(program), strerror(-status),
			 is_optional ? "firewall drops are not seen"
				     : "hooklag needs a kernel with tracepoints");
		if (!is_optional)
			return status;
		fprintf(stderr, "hooklag: %s\n", error);
	}
	bpf->bss->is_attached = true;
	apps_show(bpf_program__fd(bpf->progs.app_shown), survey);
	return 0;
}

void tracepoints_show_conns(const struct hooklag_bpf *bpf)
{
	uint32_t count = bpf_map__max_entries(bpf->maps.conns), batch;
	uint64_t *sockets = calloc(count, sizeof(*sockets));
	void *values = calloc(count, bpf_map__value_size(bpf->maps.conns));

	/* Key by key, the walk would start again whenever a connection closed under it. */
	if (sockets && values &&
	    (!bpf_map_lookup_batch(bpf_map__fd(bpf->maps.conns), NULL, &batch, sockets, values,
				   &count, NULL) ||
	     errno == ENOENT))
		for (uint32_t i = 0; i < count; i++)
			RUN_HERE(bpf->progs.conn_shown, sockets[i]);
	free(sockets);
	free(values);
}

uint64_t tracepoints_skipped(const struct hooklag_bpf *bpf)
{
	struct bpf_program *program;
	uint64_t sum = 0;

	bpf_object__for_each_program(program, bpf->obj) {
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);
		int fd = halves_program_fd(program);

		if (fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size))
			sum += info.recursion_misses;
	}
	return sum;
}
