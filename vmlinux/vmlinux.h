/*
 * The kernel types that the BPF programs use. Only the names and kinds of the fields count: libbpf
 * finds each offset in the running kernel's BTF.
 */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;

/* Constants of the kernel's user interface, which never change. */
/* clang-format off */
enum {
	BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_LRU_HASH = 9, BPF_MAP_TYPE_RINGBUF = 27,
	BPF_ANY = 0, BPF_NOEXIST = 1, BPF_F_MMAPABLE = 1024,
	BPF_RB_AVAIL_DATA = 0, BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2,
};
enum {
	TCP_ESTABLISHED = 1, TCP_SYN_SENT, TCP_SYN_RECV, TCP_FIN_WAIT1, TCP_FIN_WAIT2, TCP_TIME_WAIT,
	TCP_CLOSE, TCP_CLOSE_WAIT, TCP_LAST_ACK, TCP_LISTEN,
};
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, IPPROTO_TCP = 6, IPPROTO_MPTCP = 262 };
enum { SOCK_DGRAM = 2, IPPROTO_UDP = 17 };
enum { SIGKILL = 9, O_NONBLOCK = 04000, S_IFMT = 0170000, S_IFIFO = 0010000 };
enum { MSG_OOB = 1, MSG_PEEK = 2, MSG_TRUNC = 0x20, MSG_ERRQUEUE = 0x2000 };
enum { EINTR = 4, EAGAIN = 11, EISCONN = 106, EALREADY = 114, EINPROGRESS = 115, ERESTARTSYS = 512 };
/* The kernel's own constants, which BTF lacks. They are the same in every release that has them. */
enum { TASK_STOPPED = 4, TASK_FROZEN = 0x8000, JOBCTL_TRAP_FREEZE = 1 << 23 };
enum { TASK_UNINTERRUPTIBLE = 2, TASK_TRACED = 8, PF_FROZEN = 0x10000 };
enum { WQ_FLAG_EXCLUSIVE = 1, SOCK_NOSPACE = 2 };
/* clang-format on */

enum skb_drop_reason {
	SKB_DROP_REASON_NETFILTER_DROP
};

enum netdev_priv_flags {
	IFF_MACVLAN_PORT
};

enum cgroup_subsys_id {
	freezer_cgrp_id
};

enum bpf_func_id {
	BPF_FUNC_task_pt_regs
};

struct bpf_raw_tracepoint_args {
	__u64 args[0];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long ax, bx, cx, dx, si, di, r8, r10, r14, sp, orig_ax, cs;
};
#else
struct pt_regs {
	__u64 regs[31], sp, pstate, orig_x0;
	__s32 syscallno;
};
#endif

struct __kernel_timespec {
	__s64 tv_sec;
};

struct ns_common {
	unsigned int inum;
};

struct net {
	struct ns_common ns;
	__u64 net_cookie;
};

struct pid_namespace {
	struct ns_common ns;
	struct task_struct *child_reaper;
};

struct uts_namespace {
	struct ns_common ns;
	struct new_utsname {
		char nodename[65];
	} name;
};

struct nsproxy {
	struct uts_namespace *uts_ns;
	struct net *net_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

struct super_block {
	__u32 s_dev;
};

struct inode {
	unsigned long i_ino;
	struct super_block *i_sb;
	unsigned short i_mode;
};

struct proc_inode {
	struct pid *pid;
	struct inode vfs_inode;
};

struct dentry {
	struct inode *d_inode;
};

struct path {
	struct dentry *dentry;
};

struct list_head {
	struct list_head *next;
};

struct wait_queue_head {
	struct list_head head;
};

struct wait_queue_entry {
	unsigned int flags;
	void *private;
	struct list_head entry;
};

struct socket_wq {
	struct wait_queue_head wait;
};

struct rb_root {
	struct rb_node *rb_node;
};

typedef struct {
	__s64 counter;
} atomic64_t;

struct file {
	struct inode *f_inode;
	void *private_data;
	atomic64_t f_count;
	unsigned int f_flags;
};

/* struct file from Linux 6.13, whose f_ref holds the number of references, less one. */
struct file___counted {
	struct {
		atomic64_t refcnt;
	} f_ref;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct mm_struct {
	unsigned long start_code, start_stack, exec_vm;
	struct file *exe_file;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	struct list_head thread_head;
};

struct kernfs_node {
	const char *name;
};

struct cgroup_subsys_state {
	__u64 serial_nr;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct rq {
	__u64 clock, clock_pelt;
	unsigned long lost_idle_time;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_self, throttled_clock_self_time;
	int throttle_count;
};

struct sched_entity {
	__u64 sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_struct {
	int pid, tgid;
	char comm[16];
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct files_struct *files;
	struct mm_struct *mm;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct nsproxy *nsproxy;
	struct list_head children, thread_node;
	struct hlist_node pid_links[1];
	unsigned int __state, flags;
	unsigned long jobctl;
	__u64 start_time, start_boottime;
	struct sched_entity se;
	struct sched_info sched_info;
};

/* struct task_struct before Linux 5.14. */
struct task_struct___old {
	long state;
};

typedef struct {
	struct net *net;
} possible_net_t;

struct in6_addr {
	union {
		__u8 u6_addr8[16];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	volatile unsigned char skc_state;
	unsigned char skc_ipv6only : 1;
	possible_net_t skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type, sk_protocol;
	__u32 sk_ack_backlog, sk_max_ack_backlog;
	struct pid *sk_peer_pid;
	struct socket *sk_socket;
	struct socket_wq *sk_wq;
};

struct socket {
	unsigned long flags;
	struct file *file;
	struct sock *sk;
};

struct socket_alloc {
	struct socket socket;
	struct inode vfs_inode;
};

struct inet_connection_sock {
	void *icsk_ulp_data;
	__u8 icsk_retransmits;
	struct {
		__u32 lrcvtime;
	} icsk_ack;
};

struct mptcp_sock {
	struct sock *first;
};

struct mptcp_subflow_context {
	__u32 mp_join : 1;
	struct sock *conn;
};

struct tcp_sock {
	_Bool is_mptcp;
	__u32 rcv_nxt, copied_seq, snd_una, snd_nxt, write_seq, lsndtime, srtt_us, total_retrans;
	__u32 dsack_dups;
	struct rb_root out_of_order_queue;
	__u64 bytes_received, bytes_acked;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
	struct path path;
};

struct net_device {
	possible_net_t nd_net;
	unsigned long priv_flags;
};

struct sk_buff {
	struct net_device *dev;
	unsigned int len, data_len;
	__be16 protocol;
	__u16 network_header;
	unsigned char *head, *data;
};

#pragma clang attribute pop
