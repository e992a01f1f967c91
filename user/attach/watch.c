#include "attach/watch.h"

#include <bpf/bpf.h>
#include <string.h>

#include "attach/tracepoints.h"
#include "base/time.h"
#include "bpf/process_events.h"
#include "hooklag.skel.h"

struct old_flows {
	int map_fd;
	uint32_t netns_inode;
	uint32_t room;
};

/*
 * An older connection is adopted only when its server uses it. Until then, this entry tells its
 * packets from those that merely pass through the namespace on their way to the same port.
 */
static void mark_old_flow(void *context, const struct tcp_socket *socket)
{
	struct old_flows *flows = context;
	struct event_address client = {.port = socket->remote.port};

	memcpy(client.ip, &socket->remote.address, sizeof(client.ip));

	uint64_t flow = flow_of(flows->netns_inode, &client, socket->local.port), no_conn = 0;

	if (flows->room && !bpf_map_update_elem(flows->map_fd, &flow, &no_conn, BPF_NOEXIST))
		flows->room--;
}

void watch_start(struct watch *watch, const struct hooklag_bpf *bpf, struct kernel_shared *shared,
		 const struct target *target, const struct survey *survey)
{
	/* Half of the table is left for the connections that are followed. */
	struct old_flows flows = {bpf_map__fd(bpf->maps.flows), survey->netns_inode,
				  bpf_map__max_entries(bpf->maps.flows) / 2};

	watch->bpf = bpf;
	watch->shared = shared;
	presence_start(&watch->presence, target, survey);
	presence_each_connection(&watch->presence, mark_old_flow, &flows);
}

void watch_look(struct watch *watch)
{
	struct kernel_shared *shared = watch->shared;
	uint64_t began_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	struct presence_news news = presence_look(&watch->presence);

	/* The collector takes `listened_mono_ns` to mean that these are up to date, too. */
	shared->misses[MISS_SKIPPED] = tracepoints_skipped(watch->bpf);
	shared->silent_port = news.silent_port;
	if (!news.is_unbroken)
		shared->unlistened_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	if (!news.silent_port)
		__atomic_store_n(&shared->listened_mono_ns, began_mono_ns, __ATOMIC_RELEASE);
}

void watch_take_notice(struct watch *watch, const struct process_notice *notice)
{
	if (watch->presence.diag >= 0 || !notice->pid || !(notice->listens || notice->is_edge))
		return;
	watch->presence.pid = (pid_t)notice->pid;
	/* A daemon's first process listens, forks and exits, so the next look may come too late. */
	watch_look(watch);
}
