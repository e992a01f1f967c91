/* Scripts match on a verdict's name. tests/cli/test_released.py checks the other released names. */
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include <cmocka.h>

#include "diagnose/diagnosis.h"

static void assert_is_cause(const char *name)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		if (!strcmp(cause_name(cause), name))
			return;
	fail_msg("the released cause %s is gone", name);
}

/* Returns how many causes the file lists. */
static size_t check_list(const char *path)
{
	static char text[1 << 20];
	FILE *file = fopen(path, "r");

	assert_non_null(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);

	yajl_val tree = yajl_tree_parse(text, NULL, 0);
	yajl_val causes = yajl_tree_get(tree, (const char *[]){"causes", NULL}, yajl_t_array);
	size_t count = causes ? causes->u.array.len : 0;

	assert_non_null(tree);
	for (size_t i = 0; i < count; i++)
		assert_is_cause(causes->u.array.values[i]->u.string);
	yajl_tree_free(tree);
	return count;
}

static void every_released_cause_keeps_its_name(void **state)
{
	size_t count = 0;
	glob_t lists;

	assert_int_equal(glob("tests/released/*/offered.json", 0, NULL, &lists), 0);
	for (size_t i = 0; i < lists.gl_pathc; i++)
		count += check_list(lists.gl_pathv[i]);
	globfree(&lists);
	assert_true(count >= 26);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_released_cause_keeps_its_name)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
