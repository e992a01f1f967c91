#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "protocol/target.h"

/* Both buffers have the exact size, so that the sanitizer sees a step outside either. */
static const char *path_of(const char *target)
{
	static char result[256];
	size_t length = strlen(target);
	char *sent = malloc(length ?: 1), *path = malloc(length ?: 1);

	memccpy(sent, target, 0, length);
	*(char *)mempcpy(result, path, target_path(path, sent, length)) = '\0';
	free(sent);
	free(path);
	return result;
}

static void leaves_an_ordinary_path_alone(void **state)
{
	static const char *const paths[] = {
		"",
		"*",
		"/",
		"//",
		"/a/b/",
		"//hooks//pay",
		"/@scope/logo@2x.png",
		"/v1/orders:pay",
		"/a%20b/100%",
		"/%25",
		"/tea&cake",
		"/a=b/(c)",
		"/go/https://host:8443/a",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_string_equal(path_of(paths[i]), paths[i]);
}

static void drops_whatever_can_hold_a_credential(void **state)
{
	static const char *const cases[][2] = {
		{"/pay?key=hush", "/pay"},
		{"/pay#hush", "/pay"},
		{"/?next=https://user:hush@host/a", "/"},
		{"/pay?a:hush@b/c", "/pay"},
		{"/pay%3Fkey=hush/hush", "/pay"},
		{"/pay&key=hush/hush", "/pay"},
		{"/pay;jsessionid=hush", "/pay"},
		{"/shop;a=hush;b=hush/pay;c=hush/;hush?d=hush", "/shop/pay/"},
		{"/pay%3bjsessionid%3Dhush/a", "/pay/a"},
		{"/pay%253Bjsessionid=hush", "/pay"},
		{"/pay;as=hush:hush@hush/a", "/pay/a"},
		{"/shop/(S(hush))/pay.aspx", "/shop/pay.aspx"},
		{"//user:hush@host/a", "/a"},
		{"//user:hush@host", "/"},
		{"//hush@host/a", "/a"},
		{"///hush@host/a", "//a"},
		{"//user%3Ahush%40host/a", "/a"},
		{"//user:hush;hush@hush@host/a", "/a"},
		{"//user:hush/hush@host/a", "/a"},
		{"//user:hush?hush@host/a", "/"},
		{"//user:hush@host?a=/hush", "/"},
		{"//user:hush", "/"},
		{"/user:hush@host/a", "/a"},
		{"/%2F%2Fhush%40host%2Fa", "/"},
		{"/go/https://user:hush@host/a", "/go/https:/a"},
		{"/go/https%3A%2F%2Fuser%3Ahush%40host/a", "/go/a"},
		{"http://user:hush@host/a;b=hush?c=hush", "/a"},
		{"http://user:hush/hush@host:80/a", "/a"},
		{"http://[::1]:80/a@2x", "/a@2x"},
		{"http://host//user:hush@host/a", "/a"},
		{"http://host?a=/hush", ""},
		{"http://user:hush@host", ""},
		{"user:hush@host:443", ""},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (strcmp(path_of(cases[i][0]), cases[i][1]) != 0)
			fail_msg("%s gave %s", cases[i][0], path_of(cases[i][0]));
}

static void keeps_no_secret_among_random_pieces(void **state)
{
	static const char *const pieces[] = {
		"/",	   "//",       "a",	  ":",		"@",	 "%",
		"%25",	   "%2F",      "(",	  "&",		"?",	 "[",
		"http://", ";id=hush", "%3Bhush", "/u:hush@h/", "?hush", "//hush@h/",
	};
	unsigned short seed[3] = {1, 2, 3};

	(void)state;
	for (int round = 0; round < 50000; round++) {
		char target[128], *end = target;

		for (long count = 1 + nrand48(seed) % 8; count; count--)
			end = stpcpy(end, pieces[nrand48(seed) % ARRAY_SIZE(pieces)]);
		if (strstr(path_of(target), "hush"))
			fail_msg("%s gave %s", target, path_of(target));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaves_an_ordinary_path_alone),
		cmocka_unit_test(drops_whatever_can_hold_a_credential),
		cmocka_unit_test(keeps_no_secret_among_random_pieces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
