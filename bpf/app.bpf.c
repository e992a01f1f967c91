/* Decides which processes are watched as apps, and tells where each listens. */
#include "bpf/app.h"
#include "bpf/socket.h"

#define LISTENER_FD_MAX 512

__noinline int app_serves(bool is_go)
{
	struct app *app = task_make(&apps, current_tgid());

	if (app && !app->has_served) {
		app->has_served = true;
		app->cgroups = 0;
	}
	if (app && is_go)
		app->is_go = true;
	return 0;
}

/* Returns whether this descriptor is a listener. */
__noinline int app_check_listener(__u64 task, __u32 fd, bool tells)
{
	struct file *file = file_in(task, fd);
	__u64 sk = sk_of(file);

	if (!sk || COMMON(sk, skc_state) != TCP_LISTEN)
		return false;
	bool is_unix = COMMON(sk, skc_family) == AF_UNIX;
	__u32 tgid = TASK(task, tgid);
	struct app *app = tells ? app_of(tgid) : NULL;

	if (!app)
		return true;
	struct app_listens_event *event = ring_begin(EVENT_APP, NULL, sizeof(*event));

	if (event) {
		app->listener = (__u64)file;
		event->realm = realm_of(sk, is_unix);
		event->port = is_unix ? 0 : COMMON(sk, skc_num);
		event->descriptors = app->references = references_to(file);
		app_event_end(&event->app, tgid, APP_LISTENS);
	}
	return true;
}

__noinline int app_find_listeners(__u64 task, bool tells)
{
	__u32 end = TASK(task, files, fdt, max_fds);
	int found = 0;

	for (__u32 fd = 0; fd < LISTENER_FD_MAX && fd < end; fd++)
		found |= app_check_listener(task, fd, tells);
	return found;
}

__noinline int app_consider(__u64 task)
{
	return app_find_listeners(task, false) && task_make(&apps, TASK(task, tgid));
}

static __always_inline __u64 freezer_of(__u64 cgroups)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, freezer_cgrp_id))
		return 0;
	return peek(cgroups + bpf_core_field_offset(struct css_set, subsys) +
		    sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, freezer_cgrp_id));
}

__noinline int app_describe(__u64 task)
{
	__u32 tgid = TASK(task, tgid);
	struct app *app = app_of(tgid);

	if (!app)
		return 0;
	struct app_seen_event *event = ring_begin(EVENT_APP, NULL, sizeof(*event));

	if (!event)
		return 0;
	__u64 children = (__u64)TASK(task, group_leader) +
			 bpf_core_field_offset(struct task_struct, children);

	app->cgroups = (__u64)TASK(task, cgroups);
	event->freezer = freezer_of(app->cgroups);
	event->parent_tgid = TASK(task, real_parent, tgid);
	event->has_served = app->has_served;
	event->has_children = peek(children) != children;
	app_event_end(&event->app, tgid, APP_SEEN);
	app_find_listeners(task, true);
	return 0;
}

__noinline int app_tell_stall(__u32 tgid, __u32 news, __u64 from_mono_ns, __u64 to_mono_ns)
{
	struct app *app = app_of(tgid);

	if (!app)
		return 0;
	struct app_stall_event *event = ring_begin(EVENT_APP, NULL, sizeof(*event));

	if (!event)
		return 0;
	event->from_mono_ns = from_mono_ns;
	event->to_mono_ns = to_mono_ns;
	event->stop = app->stop;
	event->has_event_loop = app->has_event_loop || app->is_go;
	app_event_end(&event->app, tgid, news);
	return 0;
}

/*
 * Attached to nothing: the attacher runs this for each process, with a descriptor of its folder in
 * /proc and with whether it is known to be an app. Any other matters only if it is stopped.
 */
SEC("raw_tp")
int app_shown(struct bpf_raw_tracepoint_args *context)
{
	__u64 inode = PEEK(file, file_of(context->args[0]), f_inode);
	__u64 pid =
		PEEK(proc_inode, inode - bpf_core_field_offset(struct proc_inode, vfs_inode), pid);
	__u64 link = PEEK(pid, pid, tasks);
	__u64 task = link - bpf_core_field_offset(struct task_struct, pid_links);

	if (!link)
		return 0;
	if (context->args[1] && app_consider(task))
		app_describe(task);
	stop_begin(task);
	return 0;
}

__noinline int app_forget(__u32 tgid)
{
	if (!app_of(tgid))
		return 0;
	app_tell_stall(tgid, APP_EXITS, 0, 0);
	safepoint_forget(tgid);
	task_forget(&apps, tgid);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(app_forks, struct task_struct *parent, struct task_struct *child)
{
	if (child->pid != child->tgid)
		return 0;
	/* The exit of the last process with this number may have been skipped. */
	app_forget(child->tgid);
	if (task_counts[(__u32)parent->tgid % TASK_SLOTS])
		child_forked(address_of(child), regs_of(parent));
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(app_execs, struct task_struct *task)
{
	if (!task_counts[(__u32)task->tgid % TASK_SLOTS])
		return 0;
	child_changes(address_of(task), CHILD_EXECS);
	app_forget(task->tgid);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(app_exits, struct task_struct *task)
{
	if (!task_counts[(__u32)task->tgid % TASK_SLOTS] || task->signal->live.counter)
		return 0;
	child_changes(address_of(task), CHILD_EXITS);
	app_forget(task->tgid);
	return 0;
}
