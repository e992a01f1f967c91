/*
 * Where a thread that serves traced requests spends its time off the CPU. A sleep in a socket call
 * or a poll is put aside until the thread's next step shows what it was waiting for. The moves of
 * every thread of an app are passed on as well; see app.h.
 */
#include "bpf/app.h"
#include "bpf/conn.h"
#include "bpf/descriptor.h"
#include "bpf/ring.h"
#include "bpf/socket.h"

#define PF_EXITING 4 /* the same in every release of the kernel */

/* Whether the socket leads to another server. A runtime wakes its own loop with a socket pair. */
static __always_inline bool leads_elsewhere(__u64 sk)
{
	__u16 family = sk ? COMMON(sk, skc_family) : 0;

	if (family == AF_UNIX) {
		struct sock *peer = UNIX(sk, peer);

		return UNIX(peer, addr) != NULL;
	}
	return family == AF_INET || family == AF_INET6;
}

/* Sends a wait event. If `sk` is 0, the peer is the one that the thread last wrote to. */
__noinline int sched_tell(struct thread *thread, __u64 tgid_and_tid, __u32 wait, __u64 sk)
{
	struct wait_event *event = thread ? ring_begin(EVENT_WAIT, NULL, sizeof(*event)) : NULL;

	if (!event)
		return 0;
	event->thread = (__u32)tgid_and_tid;
	event->tgid = tgid_and_tid >> 32;
	event->wait = wait;
	event->is_in_loop = thread->sleep_call == CALL_SELECT;
	event->times.runqueue_us = thread->runqueue_ns / 1000;
	event->times.downstream_us =
		(thread->downstream_ns + (wait == WAIT_ON_SOCKET ? thread->poll_sleep_ns : 0)) /
		1000;
	event->times.blocked_us =
		(thread->blocked_ns + (wait == WAIT_ON_SOCKET ? 0 : thread->poll_sleep_ns)) / 1000;
	if (!sk) {
		event->server = thread->asked;
	} else if (COMMON(sk, skc_family) == AF_UNIX) {
		event->server.is_unix = true;
		unix_path((__u64)UNIX(sk, peer), event->path);
	} else {
		remote_endpoint(sk, &event->server);
	}
	ring_end(&event->head);
	return 0;
}

/* The descriptor that a call sleeps on, if it is a single one. */
static __always_inline int sleeps_on(struct pt_regs *regs, enum call call)
{
	int fd = -1;

	if (call != CALL_NONE && call <= CALL_CONNECT)
		return SAVED(SYSCALL_ARG0(regs));
	if (call == CALL_POLL && SAVED(SYSCALL_ARG1(regs)) == 1 &&
	    bpf_probe_read_user(&fd, sizeof(fd), (void *)SAVED(SYSCALL_ARG0(regs))))
		return -1;
	return fd;
}

/* Tells of a sleep as it starts, so that a request abandoned during it still shows what held it. */
static __always_inline void tell_of_sleep(struct thread *thread, int fd, __u64 sk, bool is_traced)
{
	bool on_socket = fd < 0 ? thread->sleep_call >= CALL_POLL && thread->asked_sk
				: leads_elsewhere(sk) && !is_traced;

	/* A poll of several descriptors shows what it waited for only by the next read. */
	if (fd < 0 && thread->sleep_call >= CALL_POLL && !on_socket)
		return;
	thread->told_of_sleep = true;
	sched_tell(thread, bpf_get_current_pid_tgid(), on_socket ? WAIT_ON_SOCKET : WAIT_ON_OTHER,
		   sk);
}

static __always_inline void tell_of_rest(struct thread *thread, enum worker_news news)
{
	thread->told_of_rest = true;
	thread->used_sk = 0;
	worker_tell(bpf_get_current_pid_tgid(), news, 0);
}

static __always_inline __u64 ids_of(struct task_struct *task)
{
	return (__u64)task->tgid << 32 | (__u32)task->pid;
}

static __always_inline void tell_of_waking(struct thread *thread, __u64 tgid_and_tid)
{
	if (thread->told_of_sleep)
		sched_tell(thread, tgid_and_tid, WAIT_IS_OVER, 0);
	if (thread->told_of_rest)
		worker_tell(tgid_and_tid, WORKER_WAKES, 0);
	thread->told_of_sleep = thread->told_of_rest = false;
}

static __always_inline void end_sleep(struct thread *thread, __u64 tgid_and_tid, __u64 mono_ns)
{
	__u64 slept_ns = mono_ns - thread->since_mono_ns;

	if (thread->sleep_call >= CALL_POLL)
		thread->poll_sleep_ns += slept_ns;
	else if (thread->sleep_call != CALL_NONE && thread->sleep_call <= CALL_CONNECT)
		thread->call_sleep_ns += slept_ns;
	else
		thread->blocked_ns += slept_ns;
	thread->since_mono_ns = mono_ns;
	thread->state = THREAD_RUNNABLE;
	tell_of_waking(thread, tgid_and_tid);
}

static __always_inline void reach_cpu(struct thread *thread, __u64 mono_ns)
{
	thread->runqueue_ns += mono_ns - thread->since_mono_ns;
	thread->state = THREAD_RUNNING;
}

/* The time `ago_ns` before `mono_ns`, but no earlier than the thread's latest change of state. */
static __always_inline __u64 back_from(const struct thread *thread, __u64 mono_ns, __u64 ago_ns)
{
	return ago_ns < mono_ns - thread->since_mono_ns ? mono_ns - ago_ns : thread->since_mono_ns;
}

/*
 * The scheduler's own totals say how long the thread has run, and waited to, since it left the CPU.
 * The first is brought up to date at each tick, so the answer can be a tick out.
 */
__noinline int sched_find_return(struct thread *thread)
{
	if (!thread)
		return 0;
	__u64 task = bpf_get_current_task();
	__u64 ran_ns = READ_AS(task_struct, task, se.sum_exec_runtime) - thread->kernel_ran_ns;
	__u64 reached_mono_ns = back_from(thread, now_mono_ns(), ran_ns), queued_ns = 0;

	if (bpf_core_field_exists(struct task_struct, sched_info.run_delay))
		queued_ns =
			READ_AS(task_struct, task, sched_info.run_delay) - thread->kernel_queued_ns;
	if (thread->state == THREAD_ASLEEP)
		end_sleep(thread, bpf_get_current_pid_tgid(),
			  back_from(thread, reached_mono_ns, queued_ns));
	reach_cpu(thread, reached_mono_ns);
	return 0;
}

/* The tracepoint has the state as an argument only from Linux 5.18. */
static __always_inline __u32 state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((struct task_struct___old *)task)->state;
}

static __always_inline void leave_cpu(struct thread *thread, struct task_struct *task, bool sleeps)
{
	struct pt_regs *regs = (struct pt_regs *)thread->regs;

	sched_catch_up(thread);
	thread->kernel_ran_ns = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		thread->kernel_queued_ns = task->sched_info.run_delay;
	thread->since_mono_ns = now_mono_ns();
	thread->state = sleeps ? THREAD_ASLEEP : THREAD_RUNNABLE;
	if (!sleeps)
		return;
	thread->sleep_call = call_of(SAVED(SYSCALL_NUMBER(regs)));
	enum call call = thread->sleep_call;
	bool may_read = call == CALL_POLL || (call != CALL_NONE && call <= CALL_RECVMSG);
	int fd = thread->owes_answer || may_read ? sleeps_on(regs, call) : -1;
	__u64 sk = fd < 0 ? 0 : sk_of(file_of(fd));
	struct conn *conn = sk ? conn_of(sk) : NULL;

	if (state_of(task) & (TASK_STOPPED | TASK_FROZEN) || task->jobctl & JOBCTL_TRAP_FREEZE)
		tell_of_rest(thread, WORKER_STOPS);
	else if (call == CALL_ACCEPT || (conn && may_read))
		tell_of_rest(thread, WORKER_RESTS);
	/* A thread in accept is done with its request. It is followed again at its next read. */
	if (call == CALL_ACCEPT)
		thread->serving = thread->owes_answer = false;
	if (thread->owes_answer)
		tell_of_sleep(thread, fd, sk, conn != NULL);
}

static __always_inline bool has_been_throttled(struct task_struct *task)
{
	if (!bpf_core_field_exists(struct cfs_rq, throttle_count))
		return false;
	struct cfs_rq *queue = task->se.cfs_rq;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttle_count || queue->throttled_clock_self_time;
	return bpf_core_field_exists(queue->throttled_clock_pelt_time) &&
	       (queue->throttle_count || queue->throttled_clock_pelt_time);
}

/* Each test spares an app that is not concerned the call. */
static __always_inline void app_moves(struct app *app, struct task_struct *task, enum move move,
				      bool is_runnable)
{
	__u64 name = *(__u64 *)task->comm;

	if (app->stop)
		stop_review(address_of(task));
	if (app->was_throttled && move != MOVE_WAKES)
		throttle_wait_ends(task->tgid, task->pid);
	/* The app may be forgotten before an exiting thread's wait ends. */
	if (is_runnable && has_been_throttled(task) && !(task->flags & PF_EXITING)) {
		app->was_throttled = true;
		throttle_wait_begins(address_of(task));
	}
	if (name == NAME_VM_THREAD)
		app->has_safepoints = true;
	if (app->has_safepoints)
		safepoint_note(ids_of(task), move, name,
			       task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);
	if (app->starters && move <= MOVE_ARRIVES)
		child_parent_wakes(task->tgid, task->pid);
}

static __always_inline void app_leaves_cpu(struct app *app, struct task_struct *task, __u32 state)
{
	/* A collector that waits for a page is still at work. */
	app_moves(app, task, state & ~TASK_UNINTERRUPTIBLE ? MOVE_SLEEPS : MOVE_LEAVES, !state);
	if (!state)
		return;
	if (app->cgroups != (__u64)task->cgroups)
		app_describe(address_of(task));
	if (app->starters)
		child_parent_sleeps(regs_of(task));
}

/* A debugger stops its target very often, so that counts only in an app. */
static __always_inline bool may_be_stopped(struct task_struct *task, __u32 state, bool is_app)
{
	return state & (TASK_STOPPED | TASK_FROZEN | (is_app ? TASK_TRACED : 0)) ||
	       (state == TASK_UNINTERRUPTIBLE && task->flags & PF_FROZEN) ||
	       (state && task->jobctl & JOBCTL_TRAP_FREEZE);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(cpu_switches, bool preempted, struct task_struct *from, struct task_struct *to)
{
	struct thread *thread = thread_of(from->pid);
	struct app *app = app_of(from->tgid);
	__u32 state = preempted ? 0 : state_of(from);

	if (thread && thread->serving)
		leave_cpu(thread, from, state);
	if (app && state && thread && thread->owes_answer && thread->sleep_call == CALL_SELECT)
		app->has_event_loop = true;
	if (app)
		app_leaves_cpu(app, from, state);
	if (may_be_stopped(from, state, app))
		stop_begin(address_of(from));
	app = app_of(to->tgid);
	if (app)
		app_moves(app, to, MOVE_ARRIVES, false);
	thread = thread_of(to->pid);
	if (thread && thread->state == THREAD_RUNNABLE)
		reach_cpu(thread, now_mono_ns());
	/* It was woken unseen. Its sleep is timed later, once the kernel has counted this wait. */
	else if (thread && thread->state == THREAD_ASLEEP)
		tell_of_waking(thread, ids_of(to));
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(thread_wakes, struct task_struct *task)
{
	struct thread *thread = thread_of(task->pid);
	struct app *app = app_of(task->tgid);

	if (app)
		app_moves(app, task, MOVE_WAKES, true);
	if (thread && thread->state == THREAD_ASLEEP)
		end_sleep(thread, ids_of(task), now_mono_ns());
	return 0;
}

static __always_inline void waited_on(struct thread *thread, __u64 sk, __u64 waited_ns)
{
	thread->downstream_ns += waited_ns;
	if (waited_ns > thread->longest_wait_ns) {
		thread->longest_wait_ns = waited_ns;
		sched_tell(thread, bpf_get_current_pid_tgid(), WAIT_WAS_LONGEST, sk);
	}
}

__noinline int sched_file_used(struct thread *thread, __u64 sk, __u32 call)
{
	if (!thread)
		return 0;
	__u64 waited_ns = thread->call_sleep_ns;

	thread->call_sleep_ns = 0;
	if (!leads_elsewhere(sk)) {
		thread->blocked_ns += waited_ns;
		return 0;
	}
	/* A poll was a wait for this socket if a read follows, or a write to it came first. */
	if (call == CALL_READ || thread->asked_sk == sk)
		waited_ns += thread->poll_sleep_ns;
	else
		thread->blocked_ns += thread->poll_sleep_ns;
	thread->poll_sleep_ns = 0;
	waited_on(thread, sk, waited_ns);

	thread->asked_sk = call != CALL_READ && SOCK(sk, sk_protocol) == IPPROTO_TCP ? sk : 0;
	if (thread->asked_sk) {
		thread->asked = (struct event_address){};
		remote_endpoint(sk, &thread->asked);
	}
	return 0;
}

__noinline int sched_stamp(struct thread *thread, struct thread_times *times)
{
	if (!thread || !times || !thread->serving)
		return 0;
	sched_catch_up(thread);
	/* A thread that wrote to a peer, polled and read no answer has timed out on that peer. */
	if (thread->asked_sk)
		waited_on(thread, 0, thread->poll_sleep_ns);
	else
		thread->blocked_ns += thread->poll_sleep_ns;
	thread->blocked_ns += thread->call_sleep_ns;
	thread->poll_sleep_ns = thread->call_sleep_ns = thread->asked_sk = 0;
	times->runqueue_us = thread->runqueue_ns / 1000;
	times->downstream_us = thread->downstream_ns / 1000;
	times->blocked_us = thread->blocked_ns / 1000;
	return 0;
}
