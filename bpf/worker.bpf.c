/*
 * Finds an app's workers that have been idle since before the trace. They do nothing that could be
 * seen, but each is on the wait queue of the listener on which it sleeps in accept.
 */
#include "bpf/conn.h"
#include "bpf/descriptor.h"
#include "bpf/ring.h"
#include "bpf/socket.h"

#define LISTENER_FD_MAX 32 /* a server opens its listeners early */
#define WAITERS_MAX 256

/* Returns the socket with this descriptor if it is the listener that `sk` came from, or 0. */
__noinline long worker_listener(__u32 fd, __u64 sk)
{
	__u64 other = sk_of(file_of(fd));

	if (!other || COMMON(other, skc_state) != TCP_LISTEN ||
	    COMMON(other, skc_family) != COMMON(sk, skc_family))
		return 0;
	if (COMMON(sk, skc_family) == AF_UNIX)
		return UNIX(other, addr) == UNIX(sk, addr) ? other : 0;
	return COMMON(other, skc_num) == COMMON(sk, skc_num) ? other : 0;
}

/* Only accept waits exclusively and names its task: poll is not exclusive, and epoll names none. */
__noinline int worker_is_untold(__u64 node, __u64 since_mono_ns)
{
	__u64 entry = node - bpf_core_field_offset(struct wait_queue_entry, entry);
	__u64 task = PEEK(wait_queue_entry, entry, private);

	if (!task || !(READ_AS(wait_queue_entry, entry, flags) & WQ_FLAG_EXCLUSIVE))
		return false;
	struct thread *thread = thread_of(READ_AS(task_struct, task, pid));

	return !(thread && thread->told_of_rest) &&
	       READ_AS(task_struct, task, start_time) + settings.mono_offset_ns <= since_mono_ns;
}

/* The queue is read without its lock. A waiter that has just left it points to itself. */
__noinline int worker_count_untold(__u64 listener, __u64 since_mono_ns)
{
	__u64 head =
		PEEK(sock, listener, sk_wq) + bpf_core_field_offset(struct socket_wq, wait.head);
	__u64 node = head;
	int count = 0;

	for (int i = 0; i < WAITERS_MAX; i++) {
		__u64 next = PEEK(list_head, node, next);

		if (!next || next == head || next == node)
			break;
		node = next;
		count += worker_is_untold(node, since_mono_ns);
	}
	return count;
}

__noinline int worker_tell(__u64 tgid_and_tid, __u32 news, __u32 count)
{
	struct worker_event *event = ring_begin(EVENT_WORKER, NULL, sizeof(*event));

	if (event) {
		event->thread = (__u32)tgid_and_tid;
		event->tgid = tgid_and_tid >> 32;
		event->news = news;
		event->count = count;
		ring_end(&event->head);
	}
	return 0;
}

__noinline int worker_count_idle(__u64 sk, __u64 since_mono_ns)
{
	for (__u32 fd = 0; fd < LISTENER_FD_MAX; fd++) {
		__u64 listener = worker_listener(fd, sk);

		if (listener)
			return worker_tell(bpf_get_current_pid_tgid(), WORKER_COUNTED,
					   worker_count_untold(listener, since_mono_ns));
	}
	return 0;
}
