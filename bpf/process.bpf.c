/* Names the process behind a socket, and tells the attacher of new ones. */
#include "bpf/app.h"
#include "bpf/conn.h"
#include "bpf/leader.h"
#include "bpf/listener_events.h"
#include "bpf/process_events.h"
#include "bpf/ring.h"
#include "bpf/role.h"
#include "bpf/role_events.h"
#include "bpf/tenant.h"

static int attacher_tgid;

static __always_inline bool is_proxy(struct task_struct *leader, __u64 name[2])
{
	bpf_core_read_str(name, 16, &leader->comm);
	for (__u32 i = 0; i < SETTINGS_PROXIES_MAX && i < settings.proxy_count; i++)
		if (settings.proxy_names[i][0] == name[0] && settings.proxy_names[i][1] == name[1])
			return true;
	return false;
}

__noinline int process_notify(bool is_edge, bool proxy, bool listens)
{
	struct task_struct *leader = current_leader();
	struct mm_struct *memory = READ_AS(task_struct, bpf_get_current_task(), mm);
	struct process_notice notice = {
		.lineage = BPF_CORE_READ(memory, start_stack) ^
			   BPF_CORE_READ(memory, start_code) << 16 ^
			   BPF_CORE_READ(memory, exe_file, f_inode, i_ino),
		.pid = visible_pid(leader),
		.is_edge = is_edge,
		.is_proxy = proxy,
		.listens = listens,
	};

	bpf_core_read_str(notice.name, sizeof(notice.name), &leader->comm);
	return !bpf_ringbuf_output(&notices, &notice, sizeof(notice), 0);
}

__noinline int process_listens(__u64 sk)
{
	__u64 name[2] = {};

	tenant_listens(sk);
	return process_notify(true, is_proxy(current_leader(), name), true);
}

__noinline int process_enlist(bool is_edge, bool proxy)
{
	struct process *process = current_process();

	if (!process)
		return 0;
	bool *noticed = is_edge ? &process->noticed[1] : &process->noticed[0];

	process->is_traced_proxy = proxy;
	if (!*noticed)
		*noticed = process_notify(is_edge, proxy, false);
	return 0;
}

__noinline int process_describe(struct conn *conn, bool accepted, __u64 tenant)
{
	struct task_struct *leader = current_leader();
	struct thread *thread = thread_of(current_tid());
	__u64 name[2] = {};

	if (!conn)
		return 0;
	if (!task_make(&processes, current_tgid()))
		count_lost_event();
	enum apache_kind kind = is_proxy(leader, name) ? APACHE_PROXY : role_decide(conn->side);

	if (thread && accepted)
		thread->passes_on = false;
	conn->is_proxy = kind == APACHE_PROXY || conn->side == SIDE_UPSTREAM;
	if (!conn->is_proxy)
		app_serves(thread && thread->is_go);
	/* Behind a proxy, a process joins the path only once it is seen to read requests. */
	if (conn->side == SIDE_EDGE)
		process_enlist(true, conn->is_proxy);
	struct owner_event *event = ring_begin(EVENT_OWNER, conn, sizeof(*event));

	if (!event)
		return 0;
	event->tenant = tenant;
	event->tgid = conn->tgid = current_tgid();
	event->head.flags |= accepted ? EVENT_ACCEPTED : 0;
	event->head.flags |= thread && thread->is_go ? EVENT_GO : 0;
	event->pid = visible_pid(leader);
	event->is_proxy = kind == APACHE_PROXY;
	event->is_either = kind >= APACHE_EITHER;
	event->is_watched = kind == APACHE_WATCHED;
	__builtin_memcpy(event->name, name, sizeof(event->name));
	ring_end(&event->head);
	return 0;
}

/* A fork may answer its parent's request, and only a process with state has its writes traced. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(process_forks, struct task_struct *parent, struct task_struct *child)
{
	/* The exit of the last task with this number may have been skipped. */
	task_forget(&threads, child->pid);
	task_forget(&processes, child->pid);
	if (child->pid == child->tgid && task_find(&processes, parent->tgid))
		task_make(&processes, child->tgid);
	if (child->pid == child->tgid && may_be_apache(parent->comm))
		role_note_fork();
	return 0;
}

/* The attacher fills this in, if it has patterns by which to tell a server's container. */
MAP(server_names, BPF_MAP_TYPE_HASH, struct server_name, __u8, SERVER_NAMES_MAX);

/* A new image's program can then be probed while it starts, and so before it listens. */
static __always_inline void foresee_server(struct task_struct *task)
{
	__u64 name[2] = {};
	bool proxy = is_proxy(task, name);

	if (bpf_map_lookup_elem(&server_names, name))
		process_notify(true, proxy, true);
}

/* The new program has other files to probe, and perhaps another runtime and role. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(process_execs, struct task_struct *task, int old_tid)
{
	struct process *process = task_find(&processes, task->tgid);

	task_forget(&threads, old_tid);
	task_forget(&threads, task->pid);
	if (process)
		*process = (struct process){};
	if (!settings.netns_inode)
		foresee_server(task);
	return 0;
}

/* The attacher runs this, since it may not know its own number outside its pid namespace. */
SEC("raw_tp")
int attacher_shown(void *context)
{
	attacher_tgid = current_tgid();
	return 0;
}

/* Its name is hooklag-names. Every other child of the attacher starts with another. */
static __always_inline bool is_namer(struct task_struct *task)
{
	return task->comm[sizeof("hooklag")] == 'n';
}

/* A killed guard's probes vanish. The gap is counted here, as all of hooklag may be stopped. */
static __always_inline void note_killed_guard(struct task_struct *task)
{
	struct kernel_shared *page = shared_page();

	if (page && task->signal->group_exit_code == SIGKILL && attacher_tgid &&
	    task->real_parent->tgid == attacher_tgid && !is_namer(task)) {
		ATOMIC_ADD(page->tls_gaps, 1);
		ATOMIC_ADD(page->lost_events, 1);
	}
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(thread_exits, struct task_struct *task)
{
	struct thread *thread = thread_of(task->pid);

	if (thread && thread->regs)
		worker_tell(bpf_get_current_pid_tgid(), WORKER_EXITS, 0);
	task_forget(&threads, task->pid);
	if (!task->signal->live.counter) {
		task_forget(&processes, task->tgid);
		note_killed_guard(task);
	}
	return 0;
}
