/*
 * Finds where an app's event loop is kept from its poll, and what led up to that. A loop is a
 * thread that reads a traced, non-blocking socket after it has returned from epoll.
 */
#include "bpf/turn.h"

#include "bpf/conn.h"
#include "bpf/descriptor.h"
#include "bpf/ring.h"
#include "bpf/socket.h"
#include "bpf/turn_event.h"

#define LOOPS_MAX 512
#define ASKER_SLOTS 2048
/* A runtime rounds its poll's timeout to milliseconds, so a timer can run this much sooner. */
#define TIMER_SLACK_NS 2000000
#define HANDOVER_MIN_NS 10000000 /* a shorter sleep is not worth an event */
#define FOREVER (1ULL << 62)

struct loop {
	__u64 woke_mono_ns, turn_mono_ns, step_mono_ns;
	__u64 crowd_mono_ns; /* the short steps since then have had no event */
	__u64 due_mono_ns;   /* its next timer, by the timeout of the poll that it woke from */
	__u64 runqueue_ns;   /* the thread's total as the step began */
	struct turn_request cause, opener;
	struct turn_request setter; /* of the timer that is due at `set_mono_ns` */
	__u64 set_mono_ns;
	__u32 epoll;
	bool has_read;	 /* anything, since it woke */
	bool is_unsure;	 /* it has read the answer to a call that a timer may have made */
	bool is_waking;	 /* its latest poll was one that may sleep */
	bool has_nested; /* the step has made a poll of its own, as a blocking library does */
};

/* The request for which a loop last wrote to an outgoing socket. */
struct asker {
	__u64 sk;
	struct turn_request request;
	bool is_connecting, is_waiting, had_timer;
	bool is_guess;	/* the loop had read for several requests, and this was the last */
	bool is_shared; /* it has carried the calls of two requests at once */
};

LRU_MAP(loops, __u32, struct loop, LOOPS_MAX);
MAP(askers, BPF_MAP_TYPE_ARRAY, __u32, struct asker, ASKER_SLOTS);

static __always_inline struct loop *current_loop(void)
{
	__u32 tid = current_tid();

	return bpf_map_lookup_elem(&loops, &tid);
}

static __always_inline struct asker *asker_slot(__u64 sk)
{
	__u32 slot = (sk * 0x9e3779b97f4a7c15 >> 40) % ASKER_SLOTS;

	return bpf_map_lookup_elem(&askers, &slot);
}

static __always_inline bool is_nonblocking(__u64 file)
{
	return PEEK(file, file, f_flags) & O_NONBLOCK;
}

static __always_inline bool has_timer(const struct loop *loop)
{
	return loop->is_unsure || loop->step_mono_ns >= loop->due_mono_ns;
}

__noinline int turn_tell(__u64 to_mono_ns, __u64 closer, __u32 is_crowd)
{
	struct loop *loop = current_loop();
	struct turn_event *event = loop ? ring_begin(EVENT_TURN, NULL, sizeof(*event)) : NULL;

	if (!event)
		return 0;
	event->head.mono_ns = to_mono_ns;
	event->thread = current_tid();
	event->tgid = current_tgid();
	event->from_mono_ns = is_crowd ? loop->crowd_mono_ns : loop->step_mono_ns;
	event->turn_mono_ns = loop->turn_mono_ns;
	event->woke_mono_ns = loop->woke_mono_ns;
	event->cause = loop->cause;
	event->opener = loop->opener;
	event->closer = closer;
	event->is_crowd = is_crowd;
	event->had_timer = has_timer(loop);
	ring_end(&event->head);
	return 0;
}

static __always_inline void begin_step(struct loop *loop, const struct thread *thread,
				       __u64 mono_ns)
{
	loop->step_mono_ns = mono_ns;
	loop->runqueue_ns = thread->runqueue_ns;
	loop->opener.conn = 0;
	loop->has_nested = false;
}

/* A step that is long only because the thread waited for a CPU is no block. */
static __always_inline void end_step(struct loop *loop, struct thread *thread, __u64 closer)
{
	__u64 mono_ns = now_mono_ns(), length_ns = mono_ns - loop->step_mono_ns;

	if (length_ns >= TURN_BLOCK_NS) {
		sched_catch_up(thread);
		if (length_ns >= thread->runqueue_ns - loop->runqueue_ns + TURN_BLOCK_NS)
			turn_tell(mono_ns, closer, false);
		loop->crowd_mono_ns = mono_ns;
	} else if (mono_ns - loop->crowd_mono_ns >= TURN_CROWD_NS) {
		turn_tell(mono_ns, 0, true);
		loop->crowd_mono_ns = mono_ns;
	}
	begin_step(loop, thread, mono_ns);
}

/* `conn` is 0 for what was read for no known request. */
static __always_inline void note_read(struct loop *loop, __u64 conn, __u64 mono_ns, bool is_guess)
{
	loop->opener = (struct turn_request){conn, mono_ns};
	if (is_guess)
		conn = 0;
	loop->cause.conn = !loop->has_read || loop->cause.conn == conn ? conn : 0;
	loop->cause.mono_ns = mono_ns;
	loop->has_read = true;
}

static __always_inline __u64 timeout_ns(__u64 timeout, bool is_timespec)
{
	__u64 time[2] = {};

	if (!is_timespec)
		return (int)timeout < 0 ? FOREVER : (__u32)timeout * 1000000ULL;
	if (!timeout || bpf_probe_read_user(time, sizeof(time), (void *)timeout))
		return FOREVER;
	return time[0] >> 32 ? FOREVER : time[0] * 1000000000 + time[1];
}

/* A timer that comes before the one that the loop last slept for was set since it woke. */
static __always_inline void prepare_sleep(struct loop *loop, __u64 due_mono_ns)
{
	if (loop->cause.conn && !has_timer(loop) &&
	    due_mono_ns + TIMER_SLACK_NS < loop->due_mono_ns && due_mono_ns < FOREVER / 2) {
		loop->setter = loop->cause;
		loop->set_mono_ns = due_mono_ns;
	}
	loop->due_mono_ns = due_mono_ns;
	loop->has_read = loop->is_unsure = false;
	loop->cause.conn = 0;
}

/* Woken on time for a request's timer, the loop works for that request. */
static __always_inline void wake(struct loop *loop, __u64 mono_ns)
{
	loop->woke_mono_ns = mono_ns;
	if (mono_ns - loop->set_mono_ns > 3 * TIMER_SLACK_NS)
		return;
	loop->cause = loop->setter;
	loop->has_read = true;
	loop->due_mono_ns = mono_ns + TIMER_SLACK_NS;
}

__noinline int turn_poll_begins(__u32 epoll, __u64 timeout, __u32 is_timespec)
{
	struct thread *thread = thread_of(current_tid());
	struct loop *loop = current_loop();

	if (!thread || !loop)
		return 0;
	if (epoll != loop->epoll) {
		loop->has_nested = true;
		return 0;
	}
	end_step(loop, thread, 0);
	__u64 wait_ns = timeout_ns(timeout, is_timespec);

	/* With work in hand, a loop polls without waiting. */
	loop->is_waking = wait_ns;
	if (wait_ns)
		prepare_sleep(loop, loop->step_mono_ns + wait_ns - TIMER_SLACK_NS);
	return 0;
}

__noinline int turn_poll_ends(__u32 epoll)
{
	struct thread *thread = thread_of(current_tid());
	struct loop *loop = current_loop();

	if (!thread || !loop || epoll != loop->epoll)
		return 0;
	sched_catch_up(thread);
	begin_step(loop, thread, now_mono_ns());
	loop->turn_mono_ns = loop->crowd_mono_ns = loop->step_mono_ns;
	if (loop->is_waking)
		wake(loop, loop->step_mono_ns);
	return 0;
}

__noinline int turn_adopt(void)
{
	static const struct loop zeros;
	__u32 tid = current_tid();
	struct thread *thread = thread_of(tid);

	bpf_map_update_elem(&loops, &tid, &zeros, BPF_ANY);
	struct loop *loop = current_loop();

	if (!thread || !loop)
		return 0;
	thread->is_loop = loop->is_waking = true;
	loop->epoll = thread->epoll;
	loop->due_mono_ns = FOREVER;
	return turn_poll_ends(loop->epoll);
}

__noinline int turn_reads(__u64 conn, __u64 file)
{
	struct thread *thread = thread_of(current_tid());

	if (!thread)
		return 0;
	struct loop *loop = thread->is_loop ? current_loop() : NULL;

	/* A blocking call may run an epoll of its own. The loop's is older, so its number is lower.
	 */
	if (thread->epoll && (!loop || thread->epoll < loop->epoll) && is_nonblocking(file)) {
		turn_adopt();
		loop = current_loop();
	}
	if (!loop)
		return 0;
	end_step(loop, thread, 0);
	note_read(loop, conn, loop->step_mono_ns, false);
	return 0;
}

__noinline int turn_writes(__u64 conn)
{
	struct thread *thread = thread_of(current_tid());
	struct loop *loop = current_loop();

	if (thread && loop)
		end_step(loop, thread, conn);
	return 0;
}

/* The first write after a connect is made in a later turn, for the request that connected. */
static __always_inline void note_ask(const struct loop *loop, struct asker *asker, __u64 sk,
				     bool connects)
{
	const struct turn_request *request = loop->cause.conn ? &loop->cause : &loop->opener;

	if (connects || asker->sk != sk)
		*asker = (struct asker){.sk = sk};
	if (asker->is_waiting && asker->request.conn != request->conn && loop->has_read)
		asker->is_shared = true;
	if (!asker->is_connecting || !asker->request.conn) {
		asker->request = *request;
		asker->is_guess = !loop->cause.conn;
		asker->had_timer = has_timer(loop) || asker->is_connecting;
	}
	asker->is_connecting = connects;
	asker->is_waiting = !connects;
}

/* A pool's thread hands its result to a loop by writing to an eventfd or a socket pair. */
static __always_inline void note_handover(struct thread *thread, __u64 sk)
{
	if (thread->owes_answer && thread->poll_sleep_ns >= HANDOVER_MIN_NS &&
	    (!sk || COMMON(sk, skc_family) == AF_UNIX))
		sched_tell(thread, bpf_get_current_pid_tgid(), WAIT_WAS_FOR_THREAD, 0);
}

__noinline int turn_uses(__u32 fd, __u64 sk, __u32 call)
{
	struct thread *thread = thread_of(current_tid());
	struct loop *loop = current_loop();
	struct asker *asker = asker_slot(sk);

	if (!thread || !loop || !asker)
		return 0;
	if (call != CALL_READ) {
		if (sk)
			note_ask(loop, asker, sk, call == CALL_CONNECT);
		return 0;
	}
	bool is_known = sk && asker->sk == sk && !asker->is_shared;

	if (is_known)
		asker->is_waiting = false;
	/* A read that the step has waited for is a part of that step. */
	if (loop->has_nested || !is_nonblocking((__u64)file_of(fd)))
		return 0;
	if (!loop->has_read && !is_known)
		note_handover(thread, sk);
	end_step(loop, thread, 0);
	note_read(loop, is_known ? asker->request.conn : 0, asker->request.mono_ns,
		  asker->is_guess);
	loop->is_unsure |= is_known && asker->had_timer;
	return 0;
}
