#include "bpf/tenant.h"
#include "bpf/descriptor.h"
#include "bpf/leader.h"
#include "bpf/listener.h"
#include "bpf/socket.h"
#include "bpf/task.h"
#include "bpf/tenant_events.h"

#define HIERARCHIES_MAX 16

struct port_holder {
	__u64 sk, key;
};

/* The keys that the namer has been told of. It takes each out again when its tenant has gone. */
MAP(tenants, BPF_MAP_TYPE_HASH, __u64, __u8, TENANTS_MAX);
LRU_MAP(port_holders, __u64, struct port_holder, TENANTS_MAX);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 128 << 10);
} tenant_notices SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* A task's css_set heads a ring of links, one to its cgroup in each hierarchy. */
static __always_inline __u64 links_of(__u64 task)
{
	return PEEK(task_struct, task, cgroups) + bpf_core_field_offset(struct css_set, cgrp_links);
}

static __always_inline __u64 cgroup_at(__u64 link)
{
	return PEEK(cgrp_cset_link, link - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link),
		    cgrp);
}

static __always_inline __u64 init_of(__u64 task)
{
	__u64 pid = PEEK(task_struct, task, thread_pid);
	__u64 number = pid + bpf_core_field_offset(struct pid, numbers) +
		       (__u64)READ_AS(pid, pid, level) * bpf_core_type_size(struct upid);

	return PEEK(pid_namespace, PEEK(upid, number, ns), child_reaper);
}

/* The kernel never gives a cgroup's serial number out again. */
__noinline long tenant_key(__u64 task)
{
	__u64 head = links_of(task), link = peek(head);
	__u64 name = PEEK(task_struct, task, group_leader) +
		     bpf_core_field_offset(struct task_struct, comm);
	__u64 key = mix(mix(0, peek(name)), peek(name + sizeof(__u64)));

	key = mix(key, READ_AS(task_struct, task, nsproxy, net_ns, ns.inum));
	key = mix(key, PEEK(task_struct, init_of(task), start_time));
	for (int i = 0; i < HIERARCHIES_MAX && link != head; i++, link = peek(link))
		key = mix(key, READ_AS(cgroup, cgroup_at(link), self.serial_nr));
	return key | 1;
}

__noinline int tenant_pid(__u64 task)
{
	return visible_pid(READ_AS(task_struct, task, group_leader));
}

/* Only the length is used, so it does not matter that all CPUs share the buffer. */
__noinline int tenant_name_size(__u64 link, __u64 v2)
{
	static char scratch[TENANT_LEVEL_SIZE];
	__u64 cgroup = cgroup_at(link);

	if (cgroup == v2)
		return 0;
	return bpf_probe_read_kernel_str(scratch, sizeof(scratch),
					 READ_AS(cgroup, cgroup, kn, name));
}

/* Not every v1 hierarchy has a cgroup for a container. The longest name is the one with an id. */
__noinline long tenant_v1_cgroup(__u64 task, __u64 v2)
{
	__u64 head = links_of(task), link = peek(head), best = 0;
	int longest = 0;

	for (int i = 0; i < HIERARCHIES_MAX && link != head; i++, link = peek(link)) {
		int size = tenant_name_size(link, v2);

		if (size > longest) {
			longest = size;
			best = link;
		}
	}
	return cgroup_at(best);
}

/* The root's name is empty, and so is what cannot be read. A cgroup starts with its `self`. */
static __always_inline void copy_path(char path[][TENANT_LEVEL_SIZE], __u64 cgroup)
{
	for (int i = 0; i < TENANT_LEVELS; i++) {
		bpf_probe_read_kernel_str(path[i], TENANT_LEVEL_SIZE,
					  READ_AS(cgroup, cgroup, kn, name));
		cgroup = (__u64)READ_AS(cgroup, cgroup, self.parent);
	}
}

/* False if the ring is full. */
__noinline int tenant_tell(__u64 task, __u64 key)
{
	struct tenant_notice *notice = bpf_ringbuf_reserve(&tenant_notices, sizeof(*notice), 0);

	if (!notice)
		return false;
	struct task_struct *leader = READ_AS(task_struct, task, group_leader);
	struct task_struct *init = (struct task_struct *)init_of(task);
	struct task_struct *supervisor = BPF_CORE_READ(init, real_parent, group_leader);
	struct uts_namespace *uts = READ_AS(task_struct, task, nsproxy, uts_ns);
	__u64 v2 = (__u64)READ_AS(task_struct, task, cgroups, dfl_cgrp);

	notice->key = key;
	notice->init_boot_ns = BPF_CORE_READ(init, group_leader, start_boottime);
	notice->pid = tenant_pid(task);
	notice->init_pid = tenant_pid((__u64)init);
	notice->supervisor_pid = tenant_pid((__u64)supervisor);
	notice->netns_inode = READ_AS(task_struct, task, nsproxy, net_ns, ns.inum);
	notice->uts_inode = BPF_CORE_READ(uts, ns.inum);
	bpf_core_read_str(notice->host_name, sizeof(notice->host_name), &uts->name.nodename);
	bpf_core_read_str(notice->supervisor_name, sizeof(notice->name), &supervisor->comm);
	bpf_core_read_str(notice->name, sizeof(notice->name), &leader->comm);
	copy_path(notice->cgroups[0], v2);
	copy_path(notice->cgroups[1], tenant_v1_cgroup(task, v2));
	bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
	return true;
}

static __always_inline bool tell_once(__u64 task, __u64 key)
{
	__u8 unused = 0;

	if (bpf_map_lookup_elem(&tenants, &key))
		return true;
	if (bpf_map_update_elem(&tenants, &key, &unused, BPF_NOEXIST))
		return false;
	if (tenant_tell(task, key))
		return true;
	bpf_map_delete_elem(&tenants, &key);
	return false;
}

__noinline long tenant_current(void)
{
	struct process *process = current_process();
	__u64 task = bpf_get_current_task(), cgroups = PEEK(task_struct, task, cgroups);
	__u64 key = process && process->cgroups == cgroups ? process->tenant : tenant_key(task);

	if (process) {
		process->tenant = key;
		process->cgroups = cgroups;
	}
	tell_once(task, key);
	return key;
}

static __always_inline __u64 port_of(__u64 sk)
{
	return (__u64)netns_of(sk) << 16 | COMMON(sk, skc_num);
}

/* An entry outlives its socket, and a new namespace soon gets the same inode. */
static __always_inline struct port_holder *find_holder(__u64 port)
{
	struct port_holder *holder = bpf_map_lookup_elem(&port_holders, &port);

	return holder && COMMON(holder->sk, skc_state) == TCP_LISTEN && port_of(holder->sk) == port
		       ? holder
		       : NULL;
}

static __always_inline void hold_port(__u64 sk, __u64 key)
{
	__u64 port = port_of(sk);
	struct port_holder *other = find_holder(port);
	struct port_holder holder = {sk, other && other->sk != sk && other->key != key ? 0 : key};

	bpf_map_update_elem(&port_holders, &port, &holder, BPF_ANY);
}

__noinline int tenant_listens(__u64 sk)
{
	__u64 task = bpf_get_current_task(), key = tenant_key(task);

	tell_once(task, key);
	hold_port(sk, key);
	return 0;
}

__noinline long tenant_of_port(__u32 netns_inode, __u16 port)
{
	struct port_holder *holder = find_holder((__u64)netns_inode << 16 | port);
	__u64 key = holder ? holder->key : 0;

	return bpf_map_lookup_elem(&tenants, &key) ? key : 0;
}

__noinline int tenant_port_is_granted(__u32 netns_inode, __u16 port)
{
	return settings.netns_inode ||
	       server_admission(server_id(netns_inode, port)) == ADMISSION_GRANTED;
}

/*
 * Attached to nothing: the attacher runs this with O_PATH descriptors of a process's folder in
 * /proc, and of a listener of its or else -1. It returns false if it must be run again.
 */
SEC("raw_tp")
int tenant_shown(struct bpf_raw_tracepoint_args *context)
{
	__u64 inode = PEEK(file, file_of(context->args[0]), f_inode);
	__u64 pid =
		PEEK(proc_inode, inode - bpf_core_field_offset(struct proc_inode, vfs_inode), pid);
	__u64 link = PEEK(pid, pid, tasks);
	__u64 task = link - bpf_core_field_offset(struct task_struct, pid_links);
	struct file *listener = file_of(context->args[1]);

	if (!link || !PEEK(task_struct, task, nsproxy))
		return true;
	__u64 key = tenant_key(task);

	if (listener)
		hold_port(sk_of_socket(PEEK(file, listener, f_inode) -
				       bpf_core_field_offset(struct socket_alloc, vfs_inode) +
				       bpf_core_field_offset(struct socket_alloc, socket)),
			  key);
	return tell_once(task, key);
}
