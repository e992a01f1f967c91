/* Runs a BPF program that is attached to nothing, once and in this process. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static inline uint32_t run_here(const struct bpf_program *program, const uint64_t *arguments,
				size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = size);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) ? 0 : options.retval;
}

/* Takes the program and its arguments. Has the value that it returned, or 0. */
#define RUN_HERE(program, ...)                                                                     \
	run_here(program, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
