/* Where each architecture keeps arguments: of system calls, of C functions, and of Go's. */
#pragma once

#ifdef __TARGET_ARCH_x86
#define SYSCALL_NUMBER(r) ((r)->orig_ax)
#define SYSCALL_ARG0(r) ((r)->di)
#define SYSCALL_ARG1(r) ((r)->si)
#define SYSCALL_ARG2(r) ((r)->dx)
#define SYSCALL_ARG3(r) ((r)->r10)
#define SYSCALL_32_BIT_ARG0(r) ((r)->bx)
#define IS_32_BIT(r) ((__u16)(r)->cs == 0x23)
#define C_ARG0(r) ((r)->di)
#define C_ARG1(r) ((r)->si)
#define C_ARG2(r) ((r)->dx)
#define C_ARG3(r) ((r)->cx)
#define C_ARG4(r) ((r)->r8)
#define GO_ARG0(r) ((r)->ax)
#define GO_ARG1(r) ((r)->bx)
#define GO_ARG2(r) ((r)->cx)
#define GOROUTINE(r) ((r)->r14)
#define RESULT(r) ((r)->ax)
#else
#define SYSCALL_NUMBER(r) ((r)->syscallno)
#define SYSCALL_ARG0(r) ((r)->orig_x0)
#define SYSCALL_ARG1(r) ((r)->regs[1])
#define SYSCALL_ARG2(r) ((r)->regs[2])
#define SYSCALL_ARG3(r) ((r)->regs[3])
#define SYSCALL_32_BIT_ARG0(r) ((r)->orig_x0)
#define IS_32_BIT(r) ((r)->pstate & 0x10)
#define C_ARG0(r) ((r)->regs[0])
#define C_ARG1(r) ((r)->regs[1])
#define C_ARG2(r) ((r)->regs[2])
#define C_ARG3(r) ((r)->regs[3])
#define C_ARG4(r) ((r)->regs[4])
#define GO_ARG0(r) ((r)->regs[0])
#define GO_ARG1(r) ((r)->regs[1])
#define GO_ARG2(r) ((r)->regs[2])
#define GOROUTINE(r) ((r)->regs[28])
#define RESULT(r) ((r)->regs[0])
#define FRAME_POINTER(r) ((r)->regs[29])
#define LINK_REGISTER(r) ((r)->regs[30])
#endif

/* The number of close in a 32-bit program, on both architectures. */
#define CLOSE_32_BIT 6

/* Reads one of the registers above through a helper, where `r` is not a program's argument. */
#define SAVED(register)                                                                            \
	({                                                                                         \
		__u64 saved = 0;                                                                   \
		bpf_core_read(&saved, sizeof(register), &(register));                              \
		saved;                                                                             \
	})
