#include "attach/watch.h"

#include "attach/older.h"
#include "attach/tracepoints.h"
#include "base/time.h"
#include "hooklag.skel.h"

void watch_start(struct watch *watch, const struct hooklag_bpf *bpf, struct kernel_shared *shared,
		 struct probes *probes, const struct target *target, const struct survey *survey)
{
	*watch = (struct watch){.target = target, .bpf = bpf, .shared = shared};
	if (target->any_netns) {
		older_show_everywhere(bpf, target);
		servers_start(&watch->servers, bpf, probes, target);
	} else {
		presence_start(&watch->presence, target, survey);
		bpf->bss->netns_cookie = watch->presence.netns_cookie;
		older_show(bpf, survey, &watch->presence);
	}
	shared->spans_namespaces = target->any_netns;
	watch_look(watch);
}

void watch_look(struct watch *watch)
{
	struct kernel_shared *shared = watch->shared;
	uint64_t began_mono_ns = time_now_ns(CLOCK_MONOTONIC);

	watch->changes = __atomic_load_n(&watch->bpf->bss->listener_changes, __ATOMIC_ACQUIRE);

	struct presence_news news = watch->target->any_netns ? servers_look(&watch->servers)
							     : presence_look(&watch->presence);

	/* The collector takes `listened_mono_ns` to mean that these are up to date, too. */
	shared->misses[MISS_SKIPPED] = tracepoints_skipped(watch->bpf);
	shared->silent_port = news.silent_port;
	shared->traced_servers = news.server_count;
	shared->looked_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	if (!news.is_unbroken)
		shared->unlistened_mono_ns = time_now_ns(CLOCK_MONOTONIC);
	if (!news.silent_port)
		__atomic_store_n(&shared->listened_mono_ns, began_mono_ns, __ATOMIC_RELEASE);
}

void watch_take_notice(struct watch *watch, const struct process_notice *notice)
{
	/*
	 * A server that starts anew shows the way back into a namespace in which nothing was
	 * listening. A daemon's first process listens, forks and exits, so that cannot wait.
	 */
	bool shows_way = !watch->target->any_netns && watch->presence.diag < 0 && notice->pid &&
			 (notice->listens || notice->is_edge);

	if (shows_way)
		watch->presence.pid = (pid_t)notice->pid;
	if (shows_way || watch->changes != watch->bpf->bss->listener_changes)
		watch_look(watch);
}
