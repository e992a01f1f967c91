/*
 * Tells an Apache's role. The attacher reads its modules. Where those allow both roles, probes show
 * what each thread does with its request. Only a socket that a thread opens while it passes one on
 * is upstream, so no call of an app inside Apache is ever copied.
 */
#include "bpf/role.h"
#include "bpf/leader.h"
#include "bpf/process_events.h"
#include "bpf/ring.h"
#include "bpf/role_events.h"
#include "bpf/uprobe.h"

/* The attacher fills this in with an enum apache_kind. */
LRU_MAP(apaches, struct apache_key, __u32, 256);

/* The master is the first of its family to have the name. */
static __always_inline struct task_struct *current_master(void)
{
	struct task_struct *leader = current_leader();
	struct task_struct *parent = BPF_CORE_READ(leader, real_parent, group_leader);
	char name[16] = {};

	bpf_core_read_str(name, sizeof(name), &parent->comm);
	/* apache2ctl is a script that may stay as the parent. It runs another file. */
	return may_be_apache(name) && BPF_CORE_READ(parent, mm, exe_file) ==
					      BPF_CORE_READ(leader, mm, exe_file)
		       ? parent
		       : leader;
}

__noinline int role_of_apache(void)
{
	struct task_struct *master = current_master();
	struct apache_key key = {visible_pid(master), BPF_CORE_READ(master, mm, exec_vm)};
	__u32 *kind = bpf_map_lookup_elem(&apaches, &key);

	if (kind || !key.master_pid)
		return kind ? *kind : APACHE_APP;

	/* The entry stands until the attacher replaces it, so that each key is asked about once. */
	struct process_notice *notice = bpf_ringbuf_reserve(&notices, sizeof(*notice), 0);
	__u32 unknown = APACHE_UNKNOWN;

	if (notice) {
		bpf_map_update_elem(&apaches, &key, &unknown, BPF_NOEXIST);
		*notice = (struct process_notice){.pid = key.master_pid, .asks_role = true};
		bpf_ringbuf_submit(notice, 0);
	}
	return APACHE_UNKNOWN;
}

__noinline int role_decide(__u32 side)
{
	struct task_struct *leader = current_leader();
	struct process *process = current_process();
	char name[16] = {};

	bpf_core_read_str(name, sizeof(name), &leader->comm);
	if (!process || !may_be_apache(name))
		return APACHE_APP;

	enum apache_kind known = process->apache_kind;

	/*
	 * A worker keeps the modules that it was forked with, whatever its master reloads. Only
	 * the probes may come later.
	 */
	if (side != SIDE_UPSTREAM && (!known || known == APACHE_EITHER)) {
		enum apache_kind told = role_of_apache();

		if (!known || told == APACHE_WATCHED)
			process->apache_kind = known = told;
	}
	process->is_either = !known || known >= APACHE_EITHER;
	return known ?: APACHE_EITHER;
}

static __always_inline void take_sign(enum role_sign sign)
{
	struct process *process = current_process();
	struct thread *thread = process && process->is_either ? thread_of(current_tid()) : NULL;

	/* mod_http2 hands a request to a thread that may never have used a socket. */
	if (!thread && process && process->is_either && sign == SIGN_PASSES_ON)
		thread = thread_make();
	if (!thread)
		return;
	thread->passes_on = sign == SIGN_PASSES_ON;
	struct role_event *event =
		sign == SIGN_HAS_PASSED_ON ? NULL : ring_begin(EVENT_ROLE, NULL, sizeof(*event));

	if (event) {
		event->thread = current_tid();
		event->tgid = current_tgid();
		event->sign = sign;
		ring_end(&event->head);
	}
}

__noinline int role_note_fork(void)
{
	/* A worker forks to run a CGI script. */
	take_sign(SIGN_RUNS_APP);
	/* A master forks before its first request comes, which gives the attacher time to look. */
	role_of_apache();
	return 0;
}

SEC("uprobe")
int role_shows(struct pt_regs *regs)
{
	enum role_sign sign = uprobe_begin(regs);

	if (sign)
		take_sign(sign);
	return 0;
}
