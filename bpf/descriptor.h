/*
 * From a descriptor to its socket. Every read and write on the host pays for this, so with
 * PLAIN_LOADS kernel memory is read without a helper. A kernel before 6.2 refuses any program that
 * refers to bpf_rdonly_cast, which is why syscall.bpf.c is compiled both ways.
 */
#pragma once

#include "bpf/state.h"

#ifdef PLAIN_LOADS
extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym __weak;

/* Eight bytes of kernel memory, or 0. Any kernel type that starts with a 64-bit number serves. */
static __always_inline __u64 peek(__u64 address)
{
	struct __kernel_timespec *number =
		bpf_rdonly_cast((void *)address, bpf_core_type_id_kernel(struct __kernel_timespec));

	return number->tv_sec;
}

#define CURRENT_FILES() (bpf_get_current_task_btf()->files->fdt)
#define FILES(table, field) ((table)->field)
#else
static __always_inline __u64 peek(__u64 address)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)address);
	return value;
}

#define CURRENT_FILES() READ_AS(task_struct, bpf_get_current_task(), files, fdt)
#define FILES(table, field) BPF_CORE_READ(table, field)
#endif

#define PEEK(type, address, field)                                                                 \
	peek((__u64)(address) + bpf_core_field_offset(struct type, field))

static __always_inline struct file *file_of(__u32 fd)
{
	struct fdtable *table = CURRENT_FILES();

	return fd < FILES(table, max_fds) ? (struct file *)peek((__u64)(FILES(table, fd) + fd))
					  : NULL;
}

/* An MPTCP socket is followed as its first subflow, which is what the TCP tracepoints see. */
static __always_inline __u64 sk_of_socket(__u64 socket)
{
	__u64 sk = PEEK(socket, socket, sk);

	if (bpf_core_type_exists(struct mptcp_sock) &&
	    (__u16)PEEK(sock, sk, sk_protocol) == IPPROTO_MPTCP)
		return PEEK(mptcp_sock, sk, first);
	return sk;
}

/* 0 unless the file is a socket. Only a socket's private data points back at its file. */
static __always_inline __u64 sk_of(struct file *file)
{
	__u64 socket = file ? PEEK(file, file, private_data) : 0;

	return socket && PEEK(socket, socket, file) == (__u64)file ? sk_of_socket(socket) : 0;
}

static __always_inline __u64 inode_of(struct file *file)
{
	return PEEK(inode, PEEK(file, file, f_inode), i_ino);
}

static __always_inline bool is_last_reference(struct file *file)
{
	if (bpf_core_field_exists(file->f_count))
		return BPF_CORE_READ(file, f_count.counter) == 1;
	return BPF_CORE_READ((struct file___counted *)file, f_ref.refcnt.counter) == 0;
}
