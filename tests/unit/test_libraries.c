/* The table of libraries agrees with itself, and with the BPF programs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "elf/libraries.h"
#include "hooklag.skel.h"

static void test_files_are_recognised(void **state)
{
	static const struct {
		const char *file, *library;
		bool is_unreadable;
	} cases[] = {
		{"libssl.so.3", "OpenSSL", false},
		{"libssl-3a4b5c.so.1.1", "OpenSSL", false},
		{"libboringssl.so", "OpenSSL", false},
		{"libnode.so.108", "OpenSSL", false},
		{"_ssl.cpython-311-x86_64-linux-gnu.so", "OpenSSL", false},
		{"libphp8.2.so", "PHP", false},
		{"libjvm.so", "Java", true},
		{"libgnutls.so.30", "GnuTLS", true},
		{"libssl3.so", "NSS", true},
		{"libwolfssl.so.35", "wolfSSL", true},
		{"libmbedtls.so.14", "Mbed TLS", true},
		{"librustls.so.0.15", "rustls", true},
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct library *library = libraries_match_file(cases[i].file);

		assert_non_null(library);
		assert_string_equal(library->name, cases[i].library);
		assert_int_equal(library_is_unreadable(library), cases[i].is_unreadable);
	}
	assert_null(libraries_match_file("libcrypto.so.3"));
}

static void check_function(const struct library *library, const struct library_function *function)
{
	assert_non_null(function->program);
	assert_int_equal(!!function->call + !!function->stamp_source + !!function->sign, 1);
	/* Plaintext is in the buffer only once a read has returned. */
	assert_true(!library_function_reads(function) || function->needs_exits);
	if (library->lookup == LIBRARY_BY_USDT)
		assert_true(strchr(function->name, ':') && !function->needs_exits);
}

static void test_every_descriptor_is_whole(void **state)
{
	(void)state;
	for (size_t i = 0; i < libraries_count; i++) {
		const struct library *library = libraries[i];
		int count = library_function_count(library);

		assert_non_null(library->name);
		if (library_is_unreadable(library))
			assert_true(library->files[0] || library->marker);
		else
			assert_null(library->marker);
		for (int f = 0; f < count; f++)
			check_function(library, &library->functions[f]);
		/* A hole would hide the functions after it. */
		for (int f = count; f < LIBRARY_FUNCTIONS_MAX; f++)
			assert_null(library->functions[f].name);
	}
}

static void assert_uprobe_program(const struct hooklag_bpf *bpf, const char *name)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(bpf->obj, name);

	if (!program || bpf_program__type(program) != BPF_PROG_TYPE_KPROBE)
		fail_msg("bpf/ has no uprobe program named %s", name);
}

/* Opening the object loads nothing, so this needs no privilege. */
static void test_every_program_is_in_the_object(void **state)
{
	struct hooklag_bpf *bpf = hooklag_bpf__open();
	struct bpf_program *program;
	int uprobe_programs = 0;

	(void)state;
	assert_non_null(bpf);
	for (size_t i = 0; i < libraries_count; i++) {
		for (int f = 0; f < library_function_count(libraries[i]); f++) {
			const struct library_function *function = &libraries[i]->functions[f];

			assert_uprobe_program(bpf, function->program);
		}
	}
	bpf_object__for_each_program(program, bpf->obj)
		uprobe_programs += bpf_program__type(program) == BPF_PROG_TYPE_KPROBE;
	assert_in_range(uprobe_programs, 1, UPROBE_PROGRAMS_MAX);
	hooklag_bpf__destroy(bpf);
}

/* The indexes come from the child that has read a hostile file. */
static void test_a_site_outside_the_table_has_no_function(void **state)
{
	(void)state;
	assert_ptr_equal(libraries_function_at(&(struct site){0}), &libraries[0]->functions[0]);
	assert_null(libraries_function_at(&(struct site){.library = libraries_count}));
	for (size_t i = 0; i < libraries_count; i++) {
		struct site site = {.library = i, .function = library_function_count(libraries[i])};

		assert_null(libraries_function_at(&site));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_files_are_recognised),
		cmocka_unit_test(test_every_descriptor_is_whole),
		cmocka_unit_test(test_every_program_is_in_the_object),
		cmocka_unit_test(test_a_site_outside_the_table_has_no_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
