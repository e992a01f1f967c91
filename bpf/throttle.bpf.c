/*
 * How much of a thread's wait for a CPU was a wait for its cgroup's quota. The scheduler keeps, for
 * each cgroup on each CPU, the total time for which it or an ancestor has been throttled. That
 * total is read as the wait begins and as it ends.
 */
#include "bpf/app.h"

#define THROTTLE_MIN_NS 500000

struct cpu_wait {
	__u64 mono_ns;
	__u64 queue; /* struct cfs_rq */
	__u64 total_ns;
	bool began_throttled;
};

MAP(cpu_waits, BPF_MAP_TYPE_HASH, __u32, struct cpu_wait, 512);

#define QUEUE(queue, ...) READ_AS(cfs_rq, queue, __VA_ARGS__)

/* It includes the throttling that is still going on. */
__noinline long throttle_total_ns(__u64 queue)
{
	if (bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time)) {
		__u64 since = QUEUE(queue, throttled_clock_self);

		return QUEUE(queue, throttled_clock_self_time) +
		       (since ? QUEUE(queue, rq, clock) - since : 0);
	}
	/* Before Linux 6.6 there is only the total that load tracking uses. */
	if (!bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time))
		return 0;
	__u64 total_ns = QUEUE(queue, throttled_clock_pelt_time);

	if (QUEUE(queue, throttle_count) && bpf_core_field_exists(struct rq, lost_idle_time))
		total_ns += QUEUE(queue, rq, clock_pelt) - QUEUE(queue, rq, lost_idle_time) -
			    QUEUE(queue, throttled_clock_pelt);
	return total_ns;
}

__noinline int throttle_wait_begins(__u64 task)
{
	if (!bpf_core_field_exists(struct cfs_rq, throttle_count))
		return 0;
	struct cpu_wait wait = {.mono_ns = now_mono_ns(), .queue = (__u64)TASK(task, se.cfs_rq)};
	__u32 tid = TASK(task, pid);

	wait.total_ns = throttle_total_ns(wait.queue);
	wait.began_throttled = QUEUE(wait.queue, throttle_count);
	bpf_map_update_elem(&cpu_waits, &tid, &wait, BPF_ANY);
	return 0;
}

__noinline int throttle_wait_ends(__u32 tgid, __u32 tid)
{
	__u32 key = tid;
	struct cpu_wait *wait = bpf_map_lookup_elem(&cpu_waits, &key);

	if (!wait)
		return 0;
	__s64 held_ns = throttle_total_ns(wait->queue) - wait->total_ns;

	if (held_ns >= THROTTLE_MIN_NS) {
		__u64 from_mono_ns = wait->mono_ns, to_mono_ns = now_mono_ns();
		bool is_part = (__u64)held_ns < to_mono_ns - from_mono_ns;

		if (is_part && wait->began_throttled)
			to_mono_ns = from_mono_ns + held_ns;
		else if (is_part)
			from_mono_ns = to_mono_ns - held_ns;
		app_tell_stall(tgid, APP_WAS_THROTTLED, from_mono_ns, to_mono_ns);
	}
	bpf_map_delete_elem(&cpu_waits, &key);
	return 0;
}
