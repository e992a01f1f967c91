#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "elf/placer.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define STEPPED(offset) (0x100 | (offset))

#define SUB_RSP "\x48\x83\xec\x18"
#define ADD_RSP "\x48\x83\xc4\x18"
#define ENDBR "\xf3\x0f\x1e\xfa"
#define PUSH "\x55"
#define POP "\x5d"
#define CALL "\xe8\x00\x10\x00\x00"
#define TEST_EAX "\x85\xc0"
#define CLEAR_EAX "\x31\xc0"
#define CLEAR_ESI "\x31\xf6"
#define STORE "\x48\x89\x13"
#define RET "\xc3"
#define GO_CHECK "\x49\x3b\x66\x10"

/* Offsets are plain where the instruction is emulated. A 0 ends the exits. */
static const struct {
	const char *name, *bytes;
	size_t size;
	bool is_go;
	int entry, start, exits[3];
} cases[] = {
	{"push first", CODE(PUSH CALL POP RET), false, 0, 0, {STEPPED(7)}},
	{"endbr64 first", CODE(ENDBR PUSH CALL POP RET), false, 4, 4, {STEPPED(11)}},
	{"the stack moves before the push",
	 CODE(SUB_RSP PUSH RET),
	 false,
	 4,
	 STEPPED(0),
	 {STEPPED(5)}},
	{"an argument changes first",
	 CODE(CLEAR_ESI PUSH RET),
	 false,
	 STEPPED(0),
	 STEPPED(0),
	 {STEPPED(3)}},
	{"a call is never used in C",
	 CODE(SUB_RSP CALL ADD_RSP RET),
	 false,
	 STEPPED(0),
	 STEPPED(0),
	 {STEPPED(13)}},
	{"a loop's head runs many times",
	 CODE(TEST_EAX PUSH "\x75\xfd" RET),
	 false,
	 STEPPED(0),
	 STEPPED(0),
	 {STEPPED(5)}},
	{"the stack protector's branch", CODE(PUSH CALL "\x75\x02" POP RET CALL), false, 0, 0, {6}},
	{"a branch to code that goes on",
	 CODE(PUSH CALL "\x75\x02" POP RET CALL POP RET),
	 false,
	 0,
	 0,
	 {STEPPED(9), STEPPED(16)}},
	{"the result changes after the jump",
	 CODE(PUSH "\xeb\x00" CLEAR_EAX RET),
	 false,
	 0,
	 0,
	 {STEPPED(5)}},
	{"the count is stored after the jump",
	 CODE(PUSH "\xeb\x00" STORE RET),
	 false,
	 0,
	 0,
	 {STEPPED(6)}},
	{"two jumps into one ending",
	 CODE(PUSH "\x74\x04" CLEAR_EAX "\xeb\x0a" CALL "\xeb\x03"
		   "\x0f\x1f\x00" POP RET),
	 false,
	 0,
	 0,
	 {5, 12}},
	{"one of two paths has no jump",
	 CODE(PUSH "\x74\x04" CLEAR_EAX "\xeb\x05" CALL POP RET),
	 false,
	 0,
	 0,
	 {STEPPED(13)}},
	{"a tail call", CODE(PUSH "\x74\x02" POP RET POP "\xe9\x00\x10\x00\x00"), false, 0, 0, {0}},
	{"an indirect tail call", CODE(PUSH "\x74\x02" POP RET POP "\xff\xe0"), false, 0, 0, {0}},
	{"a jump into an instruction",
	 CODE(PUSH "\x74\x01"
		   "\xb0\xc3" RET),
	 false,
	 0,
	 0,
	 {0}},
	{"bytes that are no instruction", CODE(PUSH RET "\x06"), false, 0, 0, {0}},
	{"0xc3 within an instruction", CODE(PUSH "\xb0\xc3" RET), false, 0, 0, {STEPPED(3)}},
	{"Go",
	 CODE(GO_CHECK "\x76\x0e" SUB_RSP CALL ADD_RSP RET CALL "\xeb\xe5"),
	 true,
	 10,
	 4,
	 {STEPPED(19)}},
	{"Go changes an argument first",
	 CODE(GO_CHECK "\x76\x08" CLEAR_EAX CALL RET CALL "\xeb\xeb"),
	 true,
	 STEPPED(6),
	 4,
	 {STEPPED(13)}},
};

static int flagged(struct spot spot)
{
	return spot.emulated ? (int)spot.offset : STEPPED((int)spot.offset);
}

static void test_x86(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct code code = {(const uint8_t *)cases[i].bytes, cases[i].size, 0x1000, 0};
		struct placement found;
		int exits[3] = {0};

		x86_placer.place(&code, cases[i].is_go, 3, &found);
		for (size_t e = 0; e < found.exit_count && e < ARRAY_SIZE(exits); e++)
			exits[e] = flagged(found.exits[e]);
		if (flagged(found.entry) != cases[i].entry ||
		    flagged(found.start) != cases[i].start ||
		    found.has_stack_check != cases[i].is_go || exits[0] != cases[i].exits[0] ||
		    exits[1] != cases[i].exits[1] || exits[2] != cases[i].exits[2])
			fail_msg("%s: entry %#x, start %#x, exits %#x %#x %#x", cases[i].name,
				 flagged(found.entry), flagged(found.start), exits[0], exits[1],
				 exits[2]);
	}
}

static void test_arm64(void **state)
{
	/* ldr x16, [x28, #16]; cmp sp, x16; b.ls; nop; ret; bl; b */
	uint32_t go[] = {0xf9400b90, 0xeb3063ff, 0x54000069, 0xd503201f,
			 0xd65f03c0, 0x94000100, 0x17fffffa};
	/* cbz x0; ret; br x16 */
	uint32_t c[] = {0xb4000040, 0xd65f03c0, 0xd61f0200};
	struct placement found;

	(void)state;
	arm64_placer.place(&(struct code){.bytes = (void *)go, .size = sizeof(go)}, true, 3,
			   &found);
	assert_true(found.has_stack_check);
	assert_int_equal(found.entry.offset, 12);
	assert_int_equal(found.exit_count, 1);
	assert_int_equal(found.exits[0].offset, 16);

	arm64_placer.place(&(struct code){.bytes = (void *)c, .size = sizeof(c)}, false, 3, &found);
	assert_int_equal(found.entry.offset, 0);
	assert_int_equal(found.exit_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_x86),
					   cmocka_unit_test(test_arm64)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
