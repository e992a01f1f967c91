/* Puts into one line why the kernel refused the BPF programs. */
#pragma once

#include <stddef.h>

/* From now on, keeps the cause of libbpf's first failure. HOOKLAG_DEBUG prints every warning. */
void refusal_listen(void);

/* Stops that, as it must while two threads load. */
void refusal_ignore(void);

/* Prints the text on stderr, if HOOKLAG_DEBUG is set. */
void refusal_debug(const char *text);

/* `status` is the load's -errno. */
void refusal_explain(int status, char *error, size_t error_size);
