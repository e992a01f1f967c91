/*
 * Follows the processes that an app starts, and the thread that started each. Only their names are
 * read, and never their arguments.
 */
#include "bpf/app.h"

#define JOB_PROCESSES_MAX 1024
#define JOB_MAX_NS (300 * 1000000000ULL) /* as long as a request can stay open */

#ifdef __TARGET_ARCH_x86
enum {
	SYS_WAIT4 = 61,
	SYS_WAITID = 247
};
#else
enum {
	SYS_WAIT4 = 260,
	SYS_WAITID = 95
};
#endif

/* A process of a job. */
struct child {
	__u64 starter, mono_ns;
	__u32 app_tgid, job_tgid, parent_tgid;
	__u32 forks; /* in the job's first process: those of the whole job */
};

/* The latest job of a thread or a goroutine. */
struct starter {
	__u64 task; /* of the job's first process; 0 once that has ended */
	__u32 job_tgid;
	bool is_awaited, is_asleep, is_in_loop;
};

MAP(children, BPF_MAP_TYPE_HASH, __u32, struct child, 512);
MAP(starters, BPF_MAP_TYPE_HASH, struct process_key, struct starter, 512);

static __always_inline struct child *child_of(__u32 tgid)
{
	return task_find(&children, tgid);
}

static __always_inline __u64 current_starter(const struct app *app, __u64 regs)
{
	if (!app->is_go)
		return current_tid();
	return regs ? SAVED(GOROUTINE((struct pt_regs *)regs)) : 0;
}

__noinline int child_tell_of_starter(__u32 app_tgid, __u32 job_tgid, __u32 news)
{
	struct child_event *event = ring_begin(EVENT_CHILD, NULL, sizeof(*event));

	if (event) {
		event->app_tgid = app_tgid;
		event->job_tgid = event->tgid = job_tgid;
		event->news = news;
		ring_end(&event->head);
	}
	return 0;
}

/* `named` is the task whose name the process has now. */
static __always_inline void tell(const struct child *child, __u64 task, __u64 named, __u32 news)
{
	struct task_struct *leader = TASK(named, group_leader);
	struct child_event *event = ring_begin(EVENT_CHILD, NULL, sizeof(*event));

	if (!event)
		return;
	event->starter = child->starter;
	event->ran_ns = TASK(task, group_leader, se.sum_exec_runtime);
	event->app_tgid = child->app_tgid;
	event->job_tgid = child->job_tgid;
	event->tgid = TASK(task, tgid);
	event->parent_tgid = child->parent_tgid;
	event->news = news;
	/* A program may rename itself to anything, so only the name that exec gave it is taken. */
	if (news != CHILD_EXITS)
		bpf_core_read_str(event->name, sizeof(event->name), &leader->comm);
	ring_end(&event->head);
}

static __always_inline void start_job(struct app *app, struct child *fresh, __u64 task, __u64 regs)
{
	struct process_key key = {current_tgid(), current_starter(app, regs)};
	struct starter starter = {.task = task, .job_tgid = TASK(task, tgid)};

	*fresh = (struct child){.starter = key.address,
				.mono_ns = now_mono_ns(),
				.app_tgid = key.tgid,
				.job_tgid = starter.job_tgid};
	/* An entry is removed as its job ends, so it is made only if that end will be seen. */
	if (!key.address || !task_make(&children, starter.job_tgid))
		return;
	struct starter *old = bpf_map_lookup_elem(&starters, &key);

	if (old)
		*old = starter;
	else if (!bpf_map_update_elem(&starters, &key, &starter, BPF_NOEXIST))
		ATOMIC_ADD(app->starters, 1);
}

/* What a job starts after its first process has ended, or after a long time, is not followed. */
static __always_inline bool join_job(struct child *fresh)
{
	struct child *parent = child_of(current_tgid());
	struct child *first = parent ? child_of(parent->job_tgid) : NULL;

	if (!first || first->forks >= JOB_PROCESSES_MAX ||
	    now_mono_ns() - first->mono_ns > JOB_MAX_NS)
		return false;
	first->forks++;
	*fresh = *first;
	return true;
}

__noinline int child_forked(__u64 task, __u64 regs)
{
	struct app *app = app_of(current_tgid());
	struct child fresh = {};

	if (app && app->has_served)
		start_job(app, &fresh, task, regs);
	else if (!join_job(&fresh))
		return 0;
	struct child *child = task_make(&children, TASK(task, tgid));

	if (!child)
		return 0;
	*child = fresh;
	child->parent_tgid = current_tgid();
	tell(child, task, bpf_get_current_task(), CHILD_FORKED);
	return 0;
}

static __always_inline void forget_starter(const struct process_key *key)
{
	struct app *app = app_of(key->tgid);

	if (!bpf_map_delete_elem(&starters, key) && app)
		ATOMIC_ADD(app->starters, -1);
}

static __always_inline void end_job(const struct child *first)
{
	struct process_key key = {first->app_tgid, first->starter};
	struct starter *starter = bpf_map_lookup_elem(&starters, &key);
	struct app *app = app_of(first->app_tgid);

	if (!starter || starter->job_tgid != first->job_tgid)
		return;
	starter->task = 0;
	/* A goroutine's waking cannot be seen. A thread may have been woken by the job's output. */
	if (!app || app->is_go)
		forget_starter(&key);
	else if (!starter->is_asleep)
		child_parent_wakes(key.tgid, key.address);
}

__noinline int child_changes(__u64 task, __u32 news)
{
	__u32 tgid = TASK(task, tgid);
	struct child *child = child_of(tgid);

	if (!child)
		return 0;
	tell(child, task, task, news);
	if (news != CHILD_EXITS)
		return 0;
	if (child->job_tgid == tgid)
		end_job(child);
	task_forget(&children, tgid);
	return 0;
}

/* Whether a descriptor of the current task is the pipe to which that process prints. */
static __always_inline bool is_output_of(__u64 task, int fd)
{
	__u64 inode = PEEK(file, file_of(fd), f_inode);

	return inode && (READ_AS(inode, inode, i_mode) & S_IFMT) == S_IFIFO &&
	       (inode == PEEK(file, file_in(task, 1), f_inode) ||
		inode == PEEK(file, file_in(task, 2), f_inode));
}

static __always_inline bool awaits(__u64 task, struct pt_regs *regs, __u64 number)
{
	__u64 first = SAVED(SYSCALL_ARG0(regs));
	int fd = -1;

	if (number == SYS_WAIT4 || number == SYS_WAITID)
		return true;
	if (call_of(number) == CALL_READ)
		fd = first;
	else if (call_of(number) == CALL_POLL)
		bpf_probe_read_user(&fd, sizeof(fd), (void *)first);
	return fd >= 0 && is_output_of(task, fd);
}

__noinline int child_parent_sleeps(__u64 regs)
{
	struct app *app = app_of(current_tgid());

	if (!app || !regs)
		return 0;
	struct process_key key = {current_tgid(), current_starter(app, regs)};
	struct starter *starter = bpf_map_lookup_elem(&starters, &key);

	if (!starter)
		return 0;
	__u64 number = SAVED(SYSCALL_NUMBER((struct pt_regs *)regs));

	starter->is_asleep = true;
	starter->is_in_loop = call_of(number) == CALL_SELECT;
	if (starter->task && !starter->is_awaited &&
	    awaits(starter->task, (struct pt_regs *)regs, number)) {
		starter->is_awaited = true;
		child_tell_of_starter(key.tgid, starter->job_tgid, CHILD_AWAITED);
	}
	return 0;
}

/* Every child's end wakes an event loop, whether or not a handler waits for it. */
__noinline int child_parent_wakes(__u32 tgid, __u64 thread)
{
	struct process_key key = {tgid, thread};
	struct starter *starter = bpf_map_lookup_elem(&starters, &key);

	if (!starter)
		return 0;
	starter->is_asleep = false;
	if (starter->task)
		return 0;
	if (!starter->is_in_loop)
		child_tell_of_starter(tgid, starter->job_tgid, CHILD_RELEASES);
	forget_starter(&key);
	return 0;
}
