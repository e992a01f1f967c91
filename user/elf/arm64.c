#include "elf/arm64.h"

#include <stdlib.h>
#include <string.h>

#define INSTRUCTION_SIZE 4
#define NOP 0xd503201f
#define RET 0xd65f03c0
#define LOAD_STACK_GUARD 0xf9400b80 /* ldr xN, [x28, #16], without N */
#define STACK_CHECK_MAX 8	    /* instructions */
#define SP_NUMBER 31

static uint32_t word_at(const struct code *code, size_t index)
{
	uint32_t word;

	memcpy(&word, code->bytes + index * INSTRUCTION_SIZE, sizeof(word));
	return word;
}

static int64_t signed_field(uint32_t word, int shift, int bits)
{
	int64_t field = (word >> shift) & ((1U << bits) - 1);

	return field >> (bits - 1) ? field - (1LL << bits) : field;
}

/* How many instructions a direct branch goes forward; 0 for anything else. */
static int64_t branch_distance(uint32_t word)
{
	if ((word & 0xfc000000) == 0x14000000) /* b */
		return signed_field(word, 0, 26);
	if ((word & 0xff000000) == 0x54000000 ||
	    (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		return signed_field(word, 5, 19);
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return signed_field(word, 5, 14);
	return 0;
}

/* br, and the forms of br and ret that authenticate their pointer. */
static bool is_indirect_branch(uint32_t word)
{
	return (word & 0xfe200000) == 0xd6000000 && word != RET;
}

static void find_exits(const struct code *code, bool is_go, struct placement *placement)
{
	size_t count = code->size / INSTRUCTION_SIZE, found = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t word = word_at(code, i);

		/* In Go an indirect branch is a switch; in C it may be a tail call. */
		if (i + branch_distance(word) >= count || (is_indirect_branch(word) && !is_go))
			return;
		if (word != RET)
			continue;
		if (found == PLACEMENT_EXITS_MAX)
			return;
		placement->exits[found++] = (struct spot){i * INSTRUCTION_SIZE, true};
	}
	placement->exit_count = found;
}

static void skip_stack_check(const struct code *code, struct placement *placement)
{
	size_t count = code->size / INSTRUCTION_SIZE;

	if (!count || (word_at(code, 0) & ~0x1fU) != LOAD_STACK_GUARD)
		return;
	for (size_t i = 1; i + 1 < count && i < STACK_CHECK_MAX; i++) {
		if ((word_at(code, i) & 0xff00001f) == 0x54000009) { /* b.ls */
			placement->entry.offset = (i + 1) * INSTRUCTION_SIZE;
			placement->has_stack_check = true;
			return;
		}
	}
}

static void place(const struct code *code, bool is_go, int arguments, struct placement *placement)
{
	(void)arguments;
	*placement = (struct placement){0};
	if (is_go)
		skip_stack_check(code, placement);
	find_exits(code, is_go, placement);
}

static bool is_nop(const struct code *code)
{
	return code->size >= INSTRUCTION_SIZE && word_at(code, 0) == NOP;
}

static int16_t register_offset(const char *name)
{
	char *end;

	if (!strcmp(name, "sp"))
		return SP_NUMBER * sizeof(uint64_t);
	if (name[0] != 'x' || !name[1])
		return -1;

	unsigned long number = strtoul(name + 1, &end, 10);

	return !*end && number < SP_NUMBER ? (int)(number * sizeof(uint64_t)) : -1;
}

static int16_t argument_offset(bool is_go, int index)
{
	return index < (is_go ? 16 : 8) ? index * (int)sizeof(uint64_t) : -1;
}

const struct placer arm64_placer = {
	.place = place,
	.is_nop = is_nop,
	.register_offset = register_offset,
	.argument_offset = argument_offset,
};
