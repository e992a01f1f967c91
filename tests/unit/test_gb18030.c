#include <iconv.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/gb18030.h"

static void assert_reads(const char *text, size_t taken, const char *expected)
{
	char utf8[32] = {0}, *out = utf8;

	assert_int_equal(gb18030_to_utf8(text, strlen(text), &out), taken);
	assert_string_equal(utf8, expected);
}

static void test_known_codes_of_each_size(void **state)
{
	(void)state;
	assert_reads("a\xd6\xa7\xb8\xb6\xb1\xa6", 7, "a支付宝");
	assert_reads("\x81\x30\x84\x36", 4, "¥");
	assert_reads("\x95\x32\x82\x36", 4, "𠀀");
	assert_reads("\xd6\xa7\xff\xb8\xb6", 2, "支");
	assert_reads("\xd6\xa7\x95\x32\x82", 2, "支");
}

static void assert_like_iconv(iconv_t converter, char *code, size_t length)
{
	char ours[8], theirs[8], *our_end = ours, *their_end = theirs, *in = code;
	size_t left = length, room = sizeof(theirs);

	iconv(converter, &in, &left, &their_end, &room);
	assert_int_equal(gb18030_to_utf8(code, length, &our_end), length - left);
	assert_int_equal(our_end - ours, their_end - theirs);
	assert_memory_equal(ours, theirs, our_end - ours);
}

static void test_codes_read_as_the_c_library_reads_them(void **state)
{
	static const char thirds[] = "\x80\x81\x82\x9a\xa4\xa5\xfe\xff";
	iconv_t converter = iconv_open("UTF-8", "GB18030");

	(void)state;
	assert_int_not_equal((intptr_t)converter, -1);
	for (int pair = 0; pair < 0x10000; pair++)
		assert_like_iconv(converter, (char[]){(char)(pair >> 8), (char)pair}, 2);
	for (int first = 0x80; first <= 0xff; first++)
		for (int second = '0' - 1; second <= '9' + 1; second++)
			for (const char *third = thirds; *third; third++)
				for (int last = '0' - 1; last <= '9' + 1; last++)
					assert_like_iconv(converter,
							  (char[]){(char)first, (char)second,
								   *third, (char)last},
							  4);
	iconv_close(converter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_known_codes_of_each_size),
		cmocka_unit_test(test_codes_read_as_the_c_library_reads_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
