#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <utf8proc.h>

#include "base/array.h"
#include "base/text.h"
#include "base/utf8.h"

#define THAI_MARK "\u0e48"

static void test_controls_and_invisible_characters_are_escaped(void **state)
{
	static const int ranges[][2] = {
		{1, 0x1f},	  {0x7f, 0x9f},	    {0xad, 0xad},	{0x300, 0x36f},
		{0x61c, 0x61c},	  {0x115f, 0x1160}, {0x180e, 0x180e},	{0x200b, 0x200f},
		{0x2028, 0x202e}, {0x2060, 0x206f}, {0x3164, 0x3164},	{0xfe00, 0xfe0f},
		{0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe0fff},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		for (int character = ranges[i][0]; character <= ranges[i][1]; character++) {
			char text[5] = "", expected[16];

			utf8proc_encode_char(character, (utf8proc_uint8_t *)text);
			snprintf(expected, sizeof(expected),
				 character < 0x100 ? "\\x%02x" : "\\u%04x", character);
			assert_string_equal(TEXT_SAFE(text), expected);
			assert_int_equal(text_width(text), strlen(expected));
		}
	}
}

static void test_widths_are_those_of_a_terminal(void **state)
{
	(void)state;
	assert_int_equal(text_width("/pay \u00e9"), 6);
	assert_int_equal(text_width("\u652f\u4ed8\uff21"), 6); /* Chinese, and a full-width A */
	assert_int_equal(text_width("\u2705\U0001f4b3"), 4);   /* emoji, from two planes */
	assert_int_equal(text_width("\u0e08" THAI_MARK "\u0e32\u0e22"), 3);
	assert_int_equal(text_width("\xff"), 1);
}

static void test_a_column_is_exactly_as_wide_as_asked(void **state)
{
	char marks[3 * 200 + 3] = "a";

	(void)state;
	assert_string_equal(TEXT_COLUMN(NULL, 2), "  ");
	assert_string_equal(TEXT_COLUMN("abcde", 5), "abcde");
	assert_string_equal(TEXT_COLUMN("abcdef", 5), "ab...");
	assert_string_equal(TEXT_COLUMN("abc", 2), "..");
	assert_string_equal(TEXT_COLUMN("\u652f\u4ed8\u5b9d\u5b9d", 6), "\u652f... ");
	for (size_t i = 0; i < 200; i++)
		memcpy(marks + 1 + 3 * i, THAI_MARK, 4);

	const char *column = TEXT_COLUMN(marks, 10);

	assert_int_equal(text_width(column), 10);
	assert_non_null(strstr(column, "..."));
}

static void test_each_byte_that_is_not_utf8_is_replaced(void **state)
{
	/* Too long a form, a surrogate, a character past U+10FFFF, and a lone continuation byte. */
	static const char *const bad[] = {"\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80",
					  "\xf4\x90\x80\x80", "\x80"};
	uint32_t character;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(utf8_decode(bad[i], strlen(bad[i]), &character), 1);
		assert_int_equal(character, 0xfffd);
	}
	assert_int_equal(utf8_decode("\u652f", 2, &character), 1);
	assert_int_equal(utf8_decode("\u652f", 3, &character), 3);
	assert_int_equal(character, 0x652f);
	assert_int_equal(utf8_decode("", 0, &character), 0);
}

static void test_words_agree_with_their_count(void **state)
{
	const char *words = "event{s} {was|were} lost{| in all}{ of them}";
	char small[4];

	(void)state;
	assert_string_equal(TEXT_COUNT(0, "callback"), "0 callbacks");
	assert_string_equal(TEXT_COUNT(1, "callback"), "1 callback");
	assert_string_equal(TEXT_AGREE(1, words), "event was lost");
	assert_string_equal(TEXT_AGREE(2, words), "events were lost in all of them");
	assert_string_equal(text_agree(small, sizeof(small), 2, "{was|were}"), "wer");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_controls_and_invisible_characters_are_escaped),
		cmocka_unit_test(test_words_agree_with_their_count),
		cmocka_unit_test(test_widths_are_those_of_a_terminal),
		cmocka_unit_test(test_a_column_is_exactly_as_wide_as_asked),
		cmocka_unit_test(test_each_byte_that_is_not_utf8_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
