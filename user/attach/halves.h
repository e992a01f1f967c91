/*
 * Loads the programs in two halves at once, since the kernel's verifier takes most of a start.
 * libbpf loads an object's programs in turn, so a second object loads one half, with the same maps.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>

struct hooklag_bpf;

/* Takes two like objects that are open. `second` can be destroyed afterwards. */
bool halves_load(struct hooklag_bpf *first, struct hooklag_bpf *second);

/* As bpf_program__fd, for a program of the first object, whichever loaded it. */
int halves_program_fd(const struct bpf_program *program);

/* Closes the programs that the second object loaded. */
void halves_close(void);
