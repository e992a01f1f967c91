/* Puts into one line why the kernel refused the BPF programs. */
#pragma once

#include <stddef.h>

/* From now on, keeps the cause of libbpf's first failure. With HOOKLAG_DEBUG it prints them all. */
void refusal_listen(void);

/* `status` is the load's -errno. */
void refusal_explain(int status, char *error, size_t error_size);
