#include "attach/load.h"

#include <bpf/btf.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "attach/halves.h"
#include "attach/perf_tracepoint.h"
#include "attach/refusal.h"
#include "attach/uprobe.h"
#include "base/array.h"
#include "bpf/listener_events.h"
#include "discover/roles.h"
#include "hooklag.skel.h"

/* Each CPU sets this many free entries of an LRU map aside, and may have as many pending. */
#define LRU_ENTRIES_PER_CPU 128

_Static_assert(TARGET_PORTS_MAX <= SETTINGS_PORTS_MAX, "every port must reach the kernel");

static const struct {
	long number;
	enum call call;
} calls[] = {
	{SYS_read, CALL_READ},		 {SYS_recvfrom, CALL_RECVFROM},
	{SYS_readv, CALL_READV},	 {SYS_recvmsg, CALL_RECVMSG},
	{SYS_write, CALL_WRITE},	 {SYS_sendto, CALL_WRITE},
	{SYS_writev, CALL_WRITEV},	 {SYS_sendmsg, CALL_SENDMSG},
	{SYS_sendfile, CALL_SENDFILE},	 {SYS_splice, CALL_SPLICE},
	{SYS_connect, CALL_CONNECT},	 {SYS_accept, CALL_ACCEPT},
	{SYS_accept4, CALL_ACCEPT},	 {SYS_listen, CALL_LISTEN},
	{SYS_close, CALL_CLOSE},	 {SYS_ppoll, CALL_POLL},
	{SYS_pselect6, CALL_SELECT},	 {SYS_epoll_pwait, CALL_SELECT},
	{SYS_epoll_pwait2, CALL_SELECT}, {SYS_recvmmsg, CALL_RECVMMSG},
	{SYS_sendmmsg, CALL_SENDMMSG},	 {SYS_preadv2, CALL_READV},
	{SYS_pwritev2, CALL_WRITEV},
#ifdef SYS_poll
	{SYS_poll, CALL_POLL},		 {SYS_select, CALL_SELECT},
	{SYS_epoll_wait, CALL_SELECT},
#endif
};

const struct load_absence load_absences[] = {
	{"no_firewall_drops",
	 "this kernel does not say why it drops a packet, so a connection that the firewall drops gets no record; that needs Linux 5.18"},
	{"no_skip_counts",
	 "this kernel does not count the BPF programs that it skips, so no loss record shows them; that needs Linux 5.12"},
};
ARRAY_COVERS(load_absences, LOAD_OPTION_COUNT);

/* The forms that the programs can be loaded in. */
struct form {
	bool through_perf;  /* system calls are traced through perf events; implies plain_loads */
	bool plain_loads;   /* kernel memory is read without a helper */
	bool pass_pointers; /* global functions may take pointers */
	bool firewall_drops;
};

static bool has_member(const struct btf *kernel, const char *type_name, int kind, const char *name)
{
	int id = btf__find_by_name_kind(kernel, type_name, kind);
	const struct btf_type *type = id > 0 ? btf__type_by_id(kernel, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(name,
			    btf__name_by_offset(kernel, kind == BTF_KIND_ENUM
								? btf_enum(type)[i].name_off
								: btf_members(type)[i].name_off)))
			return true;
	return false;
}

/* Only debugfs shows the kernel's mode, so it is taken to preempt unless it was booted not to. */
static bool may_preempt(void)
{
	FILE *file = fopen("/proc/cmdline", "re");
	char word[32];
	bool may = true;

	while (file && fscanf(file, "%31s", word) == 1 && strcmp(word, "--") != 0)
		if (!strncmp(word, "preempt=", strlen("preempt=")))
			may = strcmp(word, "preempt=none") != 0 &&
			      strcmp(word, "preempt=voluntary") != 0;
	if (file)
		fclose(file);
	return may;
}

/* Distributions backport features, so the kernel's own types are asked and never its version. */
static struct form best_form(bool has[LOAD_OPTION_COUNT])
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct form form = {0};

	if (kernel) {
		form.plain_loads =
			btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
		/* srcu_ctr was added shortly before tracepoints became preemptible. */
		form.through_perf =
			btf__find_by_name_kind(kernel, "srcu_ctr", BTF_KIND_STRUCT) > 0 &&
			may_preempt() && perf_tracepoint_is_possible();
		/* No type shows that pointers are allowed, but this helper came just after. */
		form.pass_pointers = has_member(kernel, "bpf_func_id", BTF_KIND_ENUM,
						"BPF_FUNC_for_each_map_elem");
		form.firewall_drops = has_member(kernel, "skb_drop_reason", BTF_KIND_ENUM,
						 "SKB_DROP_REASON_NETFILTER_DROP");
	}
	has[LOAD_SKIP_COUNTS] =
		kernel && has_member(kernel, "bpf_prog_info", BTF_KIND_STRUCT, "recursion_misses");
	btf__free(kernel);
	return form;
}

/* A static function may take pointers, at the cost of being verified anew at each call. */
static void make_pointer_functions_static(struct btf *btf)
{
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		struct btf_type *function = (struct btf_type *)btf__type_by_id(btf, id);
		const struct btf_type *signature =
			btf_is_func(function) ? btf__type_by_id(btf, function->type) : NULL;

		for (int i = 0; signature && i < btf_vlen(signature); i++)
			if (btf_is_ptr(btf__type_by_id(btf, btf_params(signature)[i].type)))
				function->info = BTF_KIND_FUNC << 24 | BTF_FUNC_STATIC;
	}
}

static uint32_t lru_size(uint32_t entries)
{
	int cpus = libbpf_num_possible_cpus();

	return entries + LRU_ENTRIES_PER_CPU * (cpus > 0 ? cpus : 1);
}

static int64_t time_namespace_offset_ns(void)
{
	FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	int64_t offset_ns = 0;
	char line[128], *rest;

	/* Its first line is the monotonic clock's name or number, then seconds and nanoseconds. */
	if (offsets && fgets(line, sizeof(line), offsets)) {
		offset_ns = strtoll(line + strcspn(line, " "), &rest, 10) * 1000000000;
		offset_ns += strtoll(rest, NULL, 10);
	}
	if (offsets)
		fclose(offsets);
	return offset_ns;
}

static void add_proxy(struct settings *settings, const struct target *target, const char *name)
{
	if (roles_of(target, name) == ROLE_PROXY && settings->proxy_count < SETTINGS_PROXIES_MAX)
		memcpy(settings->proxy_names[settings->proxy_count++], name, strnlen(name, 15));
}

static void configure(struct settings *settings, const struct target *target,
		      const struct survey *survey)
{
	struct timespec jiffy;
	struct stat pidns;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		settings->calls[calls[i].number] = calls[i].call;
	for (size_t i = 0; i < target->role_count; i++)
		add_proxy(settings, target, target->roles[i].name);
	for (const char *const *name = roles_proxy_names; *name; name++)
		add_proxy(settings, target, *name);
	memcpy(settings->ports, survey->ports, survey->port_count * sizeof(survey->ports[0]));
	settings->mono_offset_ns = time_namespace_offset_ns();
	settings->port_count = survey->port_count;
	settings->netns_inode = survey->netns_inode;
	if (!clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy))
		settings->jiffy_ns = jiffy.tv_nsec;
	if (!stat("/proc/self/ns/pid", &pidns))
		settings->pidns_inode = pidns.st_ino;
}

/* Every SYN on the host is then remembered, and the threads of many servers. */
static void widen(struct hooklag_bpf *bpf)
{
	bpf_map__set_max_entries(bpf->maps.syns, 2 * bpf_map__max_entries(bpf->maps.syns));
	bpf_map__set_max_entries(bpf->maps.threads, 2 * bpf_map__max_entries(bpf->maps.threads));
	bpf_map__set_max_entries(bpf->maps.listeners, LISTENERS_MAX);
	bpf_map__set_max_entries(bpf->maps.servers, SERVERS_MAX);
	bpf_map__set_max_entries(bpf->maps.addresses, ADDRESSES_MAX);
}

static void shape(struct hooklag_bpf *bpf, struct form form)
{
	bool is_fast = !form.through_perf && form.plain_loads;
	bool is_slow = !form.through_perf && !form.plain_loads;
	struct bpf_map *map;

	bpf_program__set_autoload(bpf->progs.perf_call_begins, form.through_perf);
	bpf_program__set_autoload(bpf->progs.perf_call_ends, form.through_perf);
	bpf_program__set_autoload(bpf->progs.fast_call_begins, is_fast);
	bpf_program__set_autoload(bpf->progs.fast_call_ends, is_fast);
	bpf_program__set_autoload(bpf->progs.syscall_begins, is_slow);
	bpf_program__set_autoload(bpf->progs.syscall_ends, is_slow);
	bpf_program__set_autoload(bpf->progs.packet_dropped, form.firewall_drops);
	bpf->rodata->settings.has_static_functions = !form.pass_pointers;
	if (!form.pass_pointers)
		make_pointer_functions_static(bpf_object__btf(bpf->obj));
	bpf_object__for_each_map(map, bpf->obj)
		if (bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH)
			bpf_map__set_max_entries(map, lru_size(bpf_map__max_entries(map)));
	uprobe_prepare(bpf);
}

static struct hooklag_bpf *open_object(const struct target *target, const struct survey *survey,
				       struct form form)
{
	struct hooklag_bpf *bpf = hooklag_bpf__open();

	if (!bpf)
		return NULL;
	configure(&bpf->rodata->settings, target, survey);
	if (target->any_netns)
		widen(bpf);
	shape(bpf, form);
	return bpf;
}

/* A failure is left for try_load to meet again, and to explain. */
static struct hooklag_bpf *try_halves(const struct target *target, const struct survey *survey,
				      struct form form)
{
	refusal_ignore();

	struct hooklag_bpf *first = open_object(target, survey, form);
	struct hooklag_bpf *second = open_object(target, survey, form);
	bool is_loaded = first && second && halves_load(first, second);

	hooklag_bpf__destroy(second);
	if (!is_loaded) {
		hooklag_bpf__destroy(first);
		refusal_debug("hooklag: the programs did not load in two halves\n");
	}
	malloc_trim(0);
	refusal_listen();
	return is_loaded ? first : NULL;
}

static struct hooklag_bpf *try_load(const struct target *target, const struct survey *survey,
				    struct form form)
{
	struct hooklag_bpf *bpf = open_object(target, survey, form);

	if (!bpf)
		return NULL;

	int status = hooklag_bpf__load(bpf);

	if (!status)
		return bpf;
	hooklag_bpf__destroy(bpf);
	errno = -status;
	return NULL;
}

struct hooklag_bpf *load_programs(const struct target *target, const struct survey *survey,
				  bool has[LOAD_OPTION_COUNT], char *error, size_t error_size)
{
	refusal_listen();

	struct form form = best_form(has);
	/* A kernel may name a feature and still refuse its use, so each is given up in turn. */
	bool *const extras[] = {&form.through_perf, &form.plain_loads, &form.pass_pointers,
				&form.firewall_drops};
	struct hooklag_bpf *bpf =
		try_halves(target, survey, form) ?: try_load(target, survey, form);

	has[LOAD_FIREWALL_DROPS] = form.firewall_drops;
	if (!bpf)
		refusal_explain(-errno, error, error_size);
	for (size_t i = 0; !bpf && i < ARRAY_SIZE(extras); i++) {
		if (!*extras[i])
			continue;
		*extras[i] = false;
		bpf = try_load(target, survey, form);
	}
	if (bpf)
		has[LOAD_FIREWALL_DROPS] = form.firewall_drops;
	return bpf;
}

void load_free(struct hooklag_bpf *bpf)
{
	halves_close();
	hooklag_bpf__destroy(bpf);
}
