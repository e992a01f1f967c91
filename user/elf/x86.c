#include "elf/x86.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

#define FUNCTION_SIZE_MAX (64 * 1024)
#define STACK_CHECK_MAX 8   /* instructions */
#define EXIT_SEARCH_MAX 128 /* instructions looked at, back from one ret */
#define NOWHERE (-1)

#define BIT(name) (1U << (ZYDIS_REGISTER_##name - ZYDIS_REGISTER_RAX))
#define MEMORY (1U << 16)

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* conditional */
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

struct instruction {
	uint32_t offset;
	uint32_t writes; /* a BIT for each register, and MEMORY */
	enum flow flow;
	uint64_t target_address; /* of a direct call or jump */
	int target;		 /* the index that a jump leads to, or NOWHERE */
	bool emulated, is_nop, is_target, reachable, reads_stack_guard;
};

struct function {
	struct instruction *instructions;
	int count;
	bool is_whole; /* every byte decoded, and no jump leads into the middle of an instruction */
	bool jumps_out, jumps_indirectly;
};

static const ZydisRegister c_arguments[] = {
	ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
	ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8,	ZYDIS_REGISTER_R9,
};
static const ZydisRegister go_arguments[] = {
	ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RCX,
	ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_R8,
	ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
};

static ZydisRegister argument_register(bool is_go, size_t index)
{
	if (is_go)
		return index < ARRAY_SIZE(go_arguments) ? go_arguments[index] : ZYDIS_REGISTER_NONE;
	return index < ARRAY_SIZE(c_arguments) ? c_arguments[index] : ZYDIS_REGISTER_NONE;
}

static uint32_t register_bit(ZydisRegister part)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return 0;
	return 1U << (whole - ZYDIS_REGISTER_RAX);
}

static uint32_t argument_bits(bool is_go, int arguments)
{
	uint32_t bits = 0;

	for (int i = 0; i < arguments; i++)
		bits |= register_bit(argument_register(is_go, i));
	return bits;
}

/*
 * What branch_setup_xol_ops and push_setup_xol_ops accept in the kernel's uprobes.c. An emulated
 * call skips the shadow stack, which only a Go program is sure not to have.
 */
static bool is_emulated(const uint8_t *bytes, size_t length, bool is_go)
{
	uint8_t first = bytes[0], second = length > 1 ? bytes[1] : 0;

	if (first == 0x41)
		return (second & 0xf8) == 0x50;
	if (first == 0x0f)
		return (second & 0xf0) == 0x80;
	return (first & 0xf8) == 0x50 || (first & 0xf0) == 0x70 || first == 0x90 || first == 0xe9 ||
	       first == 0xeb || (first == 0xe8 && is_go);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded, bool is_direct)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return is_direct ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_INT3 ||
				       decoded->mnemonic == ZYDIS_MNEMONIC_UD2
			       ? FLOW_TRAP
			       : FLOW_NEXT;
	}
}

/* Returns the instruction's length, or 0. */
static size_t decode(const struct code *code, size_t offset, bool is_go, struct instruction *out)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->bytes + offset, code->size - offset,
					       &decoded, operands)))
		return 0;

	bool is_direct = decoded.raw.imm[0].is_relative;

	*out = (struct instruction){
		.offset = offset,
		.flow = flow_of(&decoded, is_direct),
		.target = NOWHERE,
		.emulated = is_emulated(code->bytes + offset, decoded.length, is_go),
		.is_nop = decoded.mnemonic == ZYDIS_MNEMONIC_NOP,
	};
	if (is_direct)
		out->target_address =
			code->address + offset + decoded.length + decoded.raw.imm[0].value.u;
	for (int i = 0; i < decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && written)
			out->writes |= register_bit(operand->reg.value);
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		out->writes |= written ? MEMORY : 0;
		out->reads_stack_guard = decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
					 operand->mem.base == ZYDIS_REGISTER_R14 &&
					 operand->mem.disp.value == 16;
	}
	if (out->flow == FLOW_CALL || decoded.meta.category == ZYDIS_CATEGORY_SYSCALL)
		out->writes = UINT32_MAX;
	return decoded.length;
}

static int compare_offset(const void *offset, const void *instruction)
{
	return (int)*(const uint64_t *)offset -
	       (int)((const struct instruction *)instruction)->offset;
}

static void link_jumps(const struct code *code, struct function *function)
{
	for (int i = 0; i < function->count; i++) {
		struct instruction *jump = &function->instructions[i], *target;
		uint64_t offset = jump->target_address - code->address;

		function->jumps_indirectly |= jump->flow == FLOW_INDIRECT_JUMP;
		if (jump->flow != FLOW_BRANCH && jump->flow != FLOW_JUMP)
			continue;
		if (offset >= code->size) {
			function->jumps_out = true;
			continue;
		}
		target = bsearch(&offset, function->instructions, function->count, sizeof(*target),
				 compare_offset);
		if (!target) {
			function->is_whole = false;
			continue;
		}
		target->is_target = true;
		jump->target = target - function->instructions;
	}
}

/* The instruction that runs after this one unless it jumps. */
static int next_of(const struct function *function, int index)
{
	enum flow flow = function->instructions[index].flow;
	bool goes_on = flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH;

	return goes_on && index + 1 < function->count ? index + 1 : NOWHERE;
}

/* Tells the padding between blocks from the code that runs. */
static bool mark_reachable(struct function *function)
{
	int *pending = calloc(function->count + 1, sizeof(*pending));
	int pending_count = 1;

	if (!pending)
		return false;
	while (pending_count) {
		int i = pending[--pending_count];

		for (; i != NOWHERE && !function->instructions[i].reachable;
		     i = next_of(function, i)) {
			function->instructions[i].reachable = true;
			if (function->instructions[i].target != NOWHERE)
				pending[pending_count++] = function->instructions[i].target;
		}
	}
	free(pending);
	return true;
}

static bool decode_function(const struct code *code, bool is_go, struct function *function)
{
	size_t size = code->size < FUNCTION_SIZE_MAX ? code->size : FUNCTION_SIZE_MAX;
	size_t offset = 0, length;

	*function = (struct function){.instructions = calloc(size + 1, sizeof(struct instruction))};
	if (!function->instructions)
		return false;
	while (offset < size &&
	       (length = decode(code, offset, is_go, &function->instructions[function->count]))) {
		offset += length;
		function->count++;
	}
	function->is_whole = offset == code->size;
	if (function->is_whole)
		link_jumps(code, function);
	if (function->count && mark_reachable(function))
		return true;
	free(function->instructions);
	return false;
}

static struct spot spot_of(const struct function *function, int index)
{
	return (struct spot){function->instructions[index].offset,
			     function->instructions[index].emulated};
}

/* The first emulated instruction that runs once whenever `start` does, with `intact` unwritten. */
static int first_emulated(const struct function *function, int start, uint32_t intact)
{
	for (int i = start; i < function->count; i++) {
		const struct instruction *instruction = &function->instructions[i];

		if (i > start && instruction->is_target)
			break;
		if (instruction->emulated)
			return i;
		if (instruction->flow != FLOW_NEXT || instruction->writes & intact)
			break;
	}
	return start;
}

/* A Go function that has grown its stack starts again, so its stack check can run twice. */
static int after_stack_check(const struct function *function)
{
	for (int i = 0; i + 2 < function->count && i < STACK_CHECK_MAX; i++)
		if (function->instructions[i].reads_stack_guard &&
		    function->instructions[i + 1].flow == FLOW_BRANCH)
			return i + 2;
	return 0;
}

/* A trap, or a call such as __stack_chk_fail that nothing follows. */
static bool is_dead_end(const struct function *function, int index)
{
	if (index == NOWHERE || function->instructions[index].flow == FLOW_TRAP)
		return true;
	return function->instructions[index].flow == FLOW_CALL &&
	       (index + 1 == function->count ||
		function->instructions[index + 1].flow == FLOW_TRAP);
}

static bool add_exit(struct placement *placement, struct spot spot)
{
	if (placement->exit_count == PLACEMENT_EXITS_MAX)
		return false;
	placement->exits[placement->exit_count++] = spot;
	return true;
}

/*
 * Walks back from a ret until each path to it has crossed one emulated instruction. It fails if it
 * meets an instruction that may change the result (in rax, or behind a pointer), or a branch that
 * may lead elsewhere.
 */
static bool add_exits_before(const struct function *function, int entry, int ret,
			     struct placement *placement)
{
	int pending[EXIT_SEARCH_MAX] = {ret};
	int pending_count = 1;

	for (int done = 0; done < pending_count; done++) {
		int to = pending[done];

		if (to <= entry)
			return false;
		for (int from = 0; from < function->count; from++) {
			const struct instruction *instruction = &function->instructions[from];
			int next = next_of(function, from);

			if (!instruction->reachable || (next != to && instruction->target != to))
				continue;
			if (from <= entry || instruction->writes & (BIT(RAX) | MEMORY) ||
			    !is_dead_end(function, next == to ? instruction->target : next) ||
			    pending_count == EXIT_SEARCH_MAX)
				return false;
			if (!instruction->emulated)
				pending[pending_count++] = from;
			else if (!add_exit(placement, spot_of(function, from)))
				return false;
		}
	}
	return true;
}

static void find_exits(const struct function *function, bool is_go, int entry,
		       struct placement *placement)
{
	for (int i = 0; i < function->count; i++) {
		const struct instruction *instruction = &function->instructions[i];
		size_t before = placement->exit_count;

		if (instruction->flow != FLOW_RETURN)
			continue;
		/* A Go exit reads the arguments back from the stack, so it needs the ret's sp. */
		if (!is_go && instruction->reachable &&
		    add_exits_before(function, entry, i, placement))
			continue;
		placement->exit_count = before;
		if (!add_exit(placement, spot_of(function, i))) {
			placement->exit_count = 0;
			return;
		}
	}
}

static void place(const struct code *code, bool is_go, int arguments, struct placement *placement)
{
	struct function function;

	*placement = (struct placement){0};
	if (!decode_function(code, is_go, &function))
		return;

	int start = is_go ? after_stack_check(&function) : 0;
	int entry = first_emulated(&function, start, argument_bits(is_go, arguments));

	placement->has_stack_check = start > 0;
	placement->entry = spot_of(&function, entry);
	placement->start =
		spot_of(&function,
			first_emulated(&function, 0, BIT(RSP) | argument_bits(is_go, arguments)));
	/* In Go an indirect jump is a switch; in C it may be a tail call. */
	if (function.is_whole && !function.jumps_out && (is_go || !function.jumps_indirectly))
		find_exits(&function, is_go, entry, placement);
	free(function.instructions);
}

static uint64_t first_callee(const struct code *code, int arguments)
{
	uint32_t intact = argument_bits(false, arguments);
	struct instruction instruction;
	size_t length;

	for (size_t offset = 0; offset < code->size && offset < FUNCTION_SIZE_MAX;
	     offset += length) {
		length = decode(code, offset, false, &instruction);
		if (length && instruction.flow == FLOW_CALL)
			return instruction.target_address;
		if (!length || instruction.writes & intact ||
		    (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH))
			break;
	}
	return 0;
}

/* Looks for the bytes of a call of `callee`, which spares decoding most of a library. */
static bool may_call(const struct code *code, uint64_t callee)
{
	const uint8_t *at = code->bytes, *end = at + code->size;
	int32_t distance;

	while ((at = memchr(at, 0xe8, end - at)) && end - ++at >= (ptrdiff_t)sizeof(distance)) {
		memcpy(&distance, at, sizeof(distance));
		if (code->address + (at - code->bytes) + sizeof(distance) + distance == callee)
			return true;
	}
	return false;
}

static void place_after_calls(const struct code *code, uint64_t callee, struct placement *placement)
{
	struct function function;

	*placement = (struct placement){0};
	if (!may_call(code, callee) || !decode_function(code, false, &function))
		return;
	for (int i = 0; function.is_whole && i + 1 < function.count; i++)
		if (function.instructions[i].flow == FLOW_CALL &&
		    function.instructions[i].target_address == callee)
			add_exit(placement, spot_of(&function, first_emulated(&function, i + 1,
									      BIT(RAX) | MEMORY)));
	free(function.instructions);
}

static bool is_nop(const struct code *code)
{
	struct instruction instruction;

	return decode(code, 0, false, &instruction) && instruction.is_nop;
}

static int16_t register_offset(const char *name)
{
	/* As in struct pt_regs. rip is left out, since a note uses it with a symbol's name. */
	static const char *const names[] = {
		"r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8",
		"rax", "rcx", "rdx", "rsi", "rdi", NULL,  NULL,	 NULL,	NULL, "rsp",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] && !strcmp(names[i], name))
			return i * sizeof(uint64_t);
	return -1;
}

static int16_t argument_offset(bool is_go, int index)
{
	ZydisRegister which = argument_register(is_go, index);

	return which == ZYDIS_REGISTER_NONE ? -1 : register_offset(ZydisRegisterGetString(which));
}

const struct placer x86_placer = {place,  first_callee,	   place_after_calls,
				  is_nop, register_offset, argument_offset};
