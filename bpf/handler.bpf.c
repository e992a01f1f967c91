/* The probes on a handler: its entry, its end, and the moment that the order is visible. */
#include "bpf/conn.h"
#include "bpf/ring.h"
#include "bpf/uprobe.h"

static __always_inline __u64 register_at(struct pt_regs *regs, __u8 offset)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (char *)regs + offset);
	return value;
}

/* Returns the id's length, or 0 where it cannot be read. */
static __always_inline __u32 read_id(struct pt_regs *regs, union probe_cookie cookie, char *id)
{
	__u64 address = register_at(regs, cookie.id_register);

	if (cookie.indirect)
		bpf_probe_read_user(&address, sizeof(address),
				    (char *)address + cookie.displacement);
	if (!cookie.has_length) {
		long size = bpf_probe_read_user_str(id, EVENT_ID_MAX, (void *)address);

		return size > 0 ? size - 1 : 0;
	}
	__u64 length = register_at(regs, cookie.length_register);

	barrier_var(length);
	if (length >= EVENT_ID_MAX)
		length = EVENT_ID_MAX - 1;
	return bpf_probe_read_user(id, length, (void *)address) ? 0 : length;
}

SEC("uprobe")
int handler_fires(struct pt_regs *regs)
{
	union probe_cookie cookie = {uprobe_begin(regs)};
	struct thread *thread = thread_of(current_tid());
	struct thread_times times = {};
	struct probe_event *event;

	if (!cookie.is_set || (!thread && cookie.built_in && !current_process()))
		return 0;
	/* A goroutine may have moved to a thread that has used no traced socket yet. */
	if (!thread && cookie.built_in) {
		thread = thread_make();
		if (!thread)
			return 0;
	}
	/* Or to one that has only found a socket empty, and so has not learnt its runtime. */
	__u64 id = thread ? thread_id(thread, regs) : current_tid();

	if (thread && cookie.kind == PROBE_ENTRY) {
		thread->asked_sk = 0;
		sched_stamp(thread, &times);
		thread->longest_wait_ns = 0;
	}
	if (cookie.has_id) {
		event = ring_begin(EVENT_PROBE, NULL, sizeof(*event) + EVENT_ID_MAX);
		if (!event)
			return 0;
		event->head.flags = EVENT_HAS_ID;
		event->id_length = read_id(regs, cookie, (char *)(event + 1));
	} else {
		event = ring_begin(EVENT_PROBE, NULL, sizeof(*event));
		if (!event)
			return 0;
	}
	event->head.flags |=
		(cookie.usdt ? EVENT_USDT : 0) | (cookie.built_in ? EVENT_BUILT_IN : 0);
	event->thread = id;
	event->tgid = current_tgid();
	event->kind = cookie.kind;
	event->times = times;
	ring_end(&event->head);
	return 0;
}
