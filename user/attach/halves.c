#include "attach/halves.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "bpf/events.h"
#include "hooklag.skel.h"

/* These take about half of the verifier's time. Only tracepoints.c uses them. */
static struct moved {
	const char *name;
	int fd; /* or 0 */
} moved[] = {
	{"syscall_ends", 0},  {"fast_call_ends", 0}, {"perf_call_ends", 0}, {"state_changes", 0},
	{"cpu_switches", 0},  {"thread_wakes", 0},   {"packet_arrives", 0}, {"packet_dropped", 0},
	{"reset_arrives", 0}, {"socket_ends", 0},    {"app_forks", 0},	    {"app_execs", 0},
	{"app_exits", 0},     {"process_forks", 0},  {"process_execs", 0},  {"thread_exits", 0},
};

static struct moved *find_moved(const struct bpf_program *program)
{
	for (size_t i = 0; i < ARRAY_SIZE(moved); i++)
		if (!strcmp(moved[i].name, bpf_program__name(program)))
			return &moved[i];
	return NULL;
}

static bool share_map(struct bpf_map *map, struct bpf_map *twin)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map));
	int fd = bpf_map_create(bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map),
				bpf_map__value_size(map), bpf_map__max_entries(map), &options);
	bool is_shared = fd >= 0 && !bpf_map__reuse_fd(map, fd) && !bpf_map__reuse_fd(twin, fd);

	if (fd >= 0)
		close(fd);
	return is_shared;
}

/* Each object keeps its own constants. The variables all start at 0, so .bss needs no filling. */
static bool share_maps(struct hooklag_bpf *first, struct hooklag_bpf *second)
{
	struct bpf_map *map, *twin = NULL;

	bpf_object__for_each_map(map, first->obj) {
		twin = bpf_object__next_map(second->obj, twin);
		if (bpf_map__autocreate(map) && !(bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) &&
		    ((bpf_map__is_internal(map) && map != first->maps.bss) ||
		     !share_map(map, twin)))
			return false;
	}
	return true;
}

static void keep_half(struct hooklag_bpf *bpf, bool is_second)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		if (!find_moved(program) == is_second)
			bpf_program__set_autoload(program, false);
}

static void *load_second(void *second)
{
	return hooklag_bpf__load(second) ? NULL : second;
}

static bool take_programs(const struct hooklag_bpf *second)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, second->obj) {
		int fd = bpf_program__autoload(program)
				 ? fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 1)
				 : 0;

		if (fd < 0)
			return false;
		if (fd)
			find_moved(program)->fd = fd;
	}
	return true;
}

bool halves_load(struct hooklag_bpf *first, struct hooklag_bpf *second)
{
	pthread_t thread;
	void *loaded;

	keep_half(first, false);
	keep_half(second, true);
	if (!share_maps(first, second) || pthread_create(&thread, NULL, load_second, second))
		return false;

	int status = hooklag_bpf__load(first);

	pthread_join(thread, &loaded);
	if (!status && loaded && take_programs(second))
		return true;
	halves_close();
	return false;
}

int halves_program_fd(const struct bpf_program *program)
{
	const struct moved *found = find_moved(program);

	if (found && found->fd)
		return found->fd;
	return bpf_program__autoload(program) ? bpf_program__fd(program) : -1;
}

void halves_close(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(moved); i++) {
		if (moved[i].fd)
			close(moved[i].fd);
		moved[i].fd = 0;
	}
}
