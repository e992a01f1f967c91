/*
 * Chooses the instructions of a function that probes go on. A uprobe on an instruction that the
 * kernel emulates costs a tenth of one that it has to single-step. docs/probes.md has the rules.
 */
#pragma once

#include "elf/image.h"

#define PLACEMENT_EXITS_MAX 32

struct spot {
	uint32_t offset; /* from the start of the function */
	bool emulated;
};

struct placement {
	struct spot entry;
	struct spot start; /* an entry at which the return address is still on top of the stack */
	bool has_stack_check; /* it begins as a compiled Go function does */
	size_t exit_count;    /* 0 if some way out of the function could not be shown */
	struct spot exits[PLACEMENT_EXITS_MAX];
};

/* What differs between instruction sets. */
struct placer {
	/* Chooses an entry at which the first `arguments` registers are intact, and the exits. */
	void (*place)(const struct code *code, bool is_go, int arguments,
		      struct placement *placement);
	/* The next two are NULL where no instruction is cheaper to probe than another. */
	/* The function that this one calls first, with its first `arguments` unchanged; or 0. */
	uint64_t (*first_callee)(const struct code *code, int arguments);
	/* Gives as exits the places where the function has just had a result from `callee`. */
	void (*place_after_calls)(const struct code *code, uint64_t callee,
				  struct placement *placement);
	bool (*is_nop)(const struct code *code);
	/* The next two give an offset in struct pt_regs, or -1. */
	int16_t (*register_offset)(const char *name);
	int16_t (*argument_offset)(bool is_go, int index);
};
