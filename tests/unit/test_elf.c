#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

#include "base/array.h"
#include "elf/builtin.h"
#include "elf/elf.h"
#include "elf/libraries.h"
#include "elf/named.h"
#include "elf/usdt.h"
#include "sample_elf.h"

#define CODE(bytes) bytes, sizeof(bytes) - 1
#define SLOT(slot) (offsetof(struct sample, text) + (size_t)(slot)*SAMPLE_SLOT_SIZE)
#define GO_FUNCTION "\x49\x3b\x66\x10\x76\x03\x55\x5d\xc3\xe8\x00\x10\x00\x00\xeb\xf0"

static struct sample sample;
static struct sites found;
static char error[1024];

static void find_builtin(void)
{
	struct image image;

	assert_true(image_open(&image, &sample, sizeof(sample)));
	builtin_find(&image, &found);
	image_close(&image);
}

static int find_spec(const char *text)
{
	struct probe_spec spec;
	struct image image;

	assert_int_equal(probe_spec_parse(text, &spec, error, sizeof(error)), 0);
	assert_true(image_open(&image, &sample, sizeof(sample)));

	int status = named_find(&image, &spec, &found);

	image_close(&image);
	return status;
}

static void assert_site(size_t index, const char *name, enum tls_call call, enum site_kind kind,
			size_t offset)
{
	assert_true(index < found.count);
	assert_string_equal(libraries_function_at(&found.list[index])->name, name);
	assert_int_equal(libraries_function_at(&found.list[index])->call, call);
	assert_int_equal(found.list[index].kind, kind);
	assert_int_equal(found.list[index].file_offset, offset);
}

static void assert_says(const char *text, const char *words)
{
	if (!strstr(text, words))
		fail_msg("\"%s\" lacks \"%s\"", text, words);
}

/* Two wrappers that call slot 2. The _ex one begins with the two bytes of `first`. */
static void make_wrappers(const char *first)
{
	sample_init(&sample, EM_X86_64);
	sample_function(&sample, 0, "SSL_write", CODE("\x48\x89\xe1\xe8\xb8\x00\x00\x00\xc3"));
	sample_function(&sample, 1, "SSL_write_ex", CODE("..\xe8\x59\x00\x00\x00\xc3"));
	sample_function(&sample, 2, NULL, CODE("\xf3\x0f\x1e\xfa\x55\x5d\xff\xe0"));
	memcpy(sample.text[1], first, 2);
}

static void test_the_shared_callee_stands_for_both_forms(void **state)
{
	(void)state;
	make_wrappers("\x31\xc0");
	find_builtin();
	assert_int_equal(found.count, 3);
	assert_site(0, "SSL_write_ex", TLS_WRITE_EX, SITE_ENTRY, SLOT(2) + 4);
	assert_site(1, "SSL_write_ex", TLS_WRITE_EX, SITE_EXIT, SLOT(0) + 8);
	assert_site(2, "SSL_write_ex", TLS_WRITE_EX, SITE_EXIT, SLOT(1) + 7);
}

static void assert_probed_apart(void)
{
	assert_int_equal(found.count, 4);
	assert_site(0, "SSL_write", TLS_WRITE, SITE_ENTRY, SLOT(0));
	assert_site(1, "SSL_write", TLS_WRITE, SITE_EXIT, SLOT(0) + 8);
	assert_site(2, "SSL_write_ex", TLS_WRITE_EX, SITE_ENTRY, SLOT(1));
	assert_site(3, "SSL_write_ex", TLS_WRITE_EX, SITE_EXIT, SLOT(1) + 7);
}

/* As from OpenSSL 3.3, where the fourth argument becomes a set of flags. */
static void test_a_callee_with_another_signature_is_not_used(void **state)
{
	(void)state;
	make_wrappers("\x31\xc9");
	find_builtin();
	assert_probed_apart();
}

static void test_a_long_function_is_no_wrapper(void **state)
{
	(void)state;
	make_wrappers("\x31\xc0");
	sample.symbols[1].st_size = SAMPLE_SLOT_SIZE;
	find_builtin();
	assert_probed_apart();
}

/* As from OpenSSL 3.3, where SSL_write_ex only jumps to SSL_write_ex2. */
static void test_the_newest_form_gives_the_callee_its_signature(void **state)
{
	(void)state;
	make_wrappers("\x31\xc0");
	sample_function(&sample, 1, "SSL_write_ex2", CODE("\x31\xc0\xe8\x59\x00\x00\x00\xc3"));
	sample_function(&sample, 3, "SSL_write_ex", CODE("\x31\xc9\xe9\x39\xff\xff\xff"));
	find_builtin();
	assert_int_equal(found.count, 3);
	assert_site(0, "SSL_write_ex2", TLS_WRITE_EX2, SITE_ENTRY, SLOT(2) + 4);
	assert_false(found.tls_is_partial);
	assert_string_equal(found.warning, "");
}

static void test_a_form_that_jumps_to_the_newest_is_covered_by_it(void **state)
{
	(void)state;
	sample_init(&sample, EM_X86_64);
	sample_function(&sample, 1, "SSL_write_ex", CODE("\x31\xc9\xe9\x99\xff\xff\xff"));
	find_builtin();
	assert_true(found.tls_is_partial);

	sample_function(&sample, 0, "SSL_write_ex2", CODE("\x55\x5d\xc3"));
	find_builtin();
	assert_int_equal(found.count, 2);
	assert_site(0, "SSL_write_ex2", TLS_WRITE_EX2, SITE_ENTRY, SLOT(0));
	assert_false(found.tls_is_partial);
}

static void test_a_tail_call_hides_an_exit(void **state)
{
	(void)state;
	sample_init(&sample, EM_X86_64);
	sample_function(&sample, 0, "SSL_do_handshake", CODE("\xf3\x0f\x1e\xfa\x55\x5d\xff\xe0"));
	sample_function(&sample, 1, "SSL_read", CODE("\x55\x5d\xff\xe0"));
	find_builtin();
	assert_int_equal(found.count, 1);
	assert_site(0, "SSL_do_handshake", TLS_HANDSHAKE_BEGIN, SITE_ENTRY, SLOT(0) + 4);
	assert_true(found.tls_is_partial);
	assert_says(found.warning, "SSL_read does not show where it returns");
}

static void make_go(void)
{
	sample_init(&sample, EM_X86_64);
	sample_go(&sample, (const char *[]){"main.pay", "crypto/tls.(*Conn).Read"}, 2);
	sample_function(&sample, 0, NULL, CODE(GO_FUNCTION));
	sample_function(&sample, 1, NULL, CODE(GO_FUNCTION));
}

static void test_go_tables(void **state)
{
	(void)state;
	make_go();
	for (int text_in_header = 1; text_in_header >= 0; text_in_header--) {
		sample.go.text *= text_in_header;
		find_builtin();
		assert_string_equal(libraries_readable_in(&found)->name, "Go");
		assert_int_equal(found.count, 2);
		assert_site(0, "crypto/tls.(*Conn).Read", TLS_READ, SITE_ENTRY, SLOT(1) + 6);
		assert_site(1, "crypto/tls.(*Conn).Read", TLS_READ, SITE_EXIT, SLOT(1) + 8);
	}
	assert_int_equal(find_spec("uprobe:/shop:\"main.pay\",id=arg1"), 0);
	assert_int_equal(found.list[0].argument.register_offset, 40);  /* rbx */
	assert_int_equal(found.list[0].argument.go_length_offset, 88); /* rcx */
	assert_int_equal(find_spec("uprobe:/shop:main.pay,id=arg8"), -EINVAL);
}

static void test_go_that_cannot_be_shown_safe_is_left_alone(void **state)
{
	(void)state;
	make_go();
	sample.go.text += 4;
	find_builtin();
	assert_int_equal(found.count, 0);
	assert_says(found.warning, "crypto/tls.(*Conn).Read");

	make_go();
	sample.go.magic = 0xfffffffa;
	find_builtin();
	assert_int_equal(found.count, 0);
	assert_says(found.warning, "Go 1.18");
}

static void test_usdt(void **state)
{
	(void)state;
	sample_init(&sample, EM_X86_64);
	sample_usdt(&sample, "php", "request__startup", "-4@%eax 8@-16(%rbp)");
	find_builtin();
	assert_site(0, "php:request__startup", TLS_NONE, SITE_ENTRY, SLOT(SAMPLE_SLOTS - 1));
	assert_int_equal(found.list[0].semaphore_file_offset, offsetof(struct sample, semaphore));
	assert_string_equal(found.usdt_probes, "php:request__startup");

	assert_int_equal(find_spec("usdt:/php:request__startup,id=arg1"), 0);
	assert_true(found.list[0].argument.indirect);
	assert_int_equal(find_spec("usdt:/php:php:request__startup,id=arg0"), -EINVAL);
	assert_int_equal(find_spec("usdt:/php:php:startup"), -ENOENT);
	assert_says(found.warning, "php:request__startup");
}

static void test_a_note_that_would_corrupt_the_process_is_refused(void **state)
{
	(void)state;
	sample_init(&sample, EM_X86_64);
	sample_usdt(&sample, "shop", "entry", "");
	sample.note.body.probe++;
	assert_int_equal(find_spec("usdt:/shop:shop:entry"), -EINVAL);

	sample_usdt(&sample, "shop", "entry", "");
	sample.note.body.semaphore = SAMPLE_ADDRESS(text);
	assert_int_equal(find_spec("usdt:/shop:shop:entry"), -EINVAL);
	assert_int_equal(found.count, 0);
}

static void test_usdt_arguments(void **state)
{
	static const struct {
		const char *text;
		int machine, index, offset, displacement;
		bool indirect;
	} cases[] = {
		{"8@%rdi", EM_X86_64, 0, 112, 0, false},
		{"-4@$5 -8@%r12 8@%rax", EM_X86_64, 1, 24, 0, false},
		{"8@(%rsp)", EM_X86_64, 0, 152, 0, true},
		{"8@-24(%rbp)", EM_X86_64, 0, 32, -24, true},
		{"8@[sp, 16] 8@x3", EM_AARCH64, 0, 248, 16, true},
		{"8@[sp, 16] 8@x3", EM_AARCH64, 1, 24, 0, false},
	};
	static const char *const refused[] = {
		"",
		"@",
		"4@%eax",
		"8@$0",
		"8@id(%rip)",
		"8@8(%rip)",
		"8@(%rax,%rbx,8)",
		"8@%rax)",
		"8@99999999999(%rbp)",
	};
	struct site_argument argument;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_null(usdt_find_argument(cases[i].machine, cases[i].text, cases[i].index,
					       &argument));
		assert_int_equal(argument.register_offset, cases[i].offset);
		assert_int_equal(argument.displacement, cases[i].displacement);
		assert_int_equal(argument.indirect, cases[i].indirect);
	}
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_non_null(usdt_find_argument(EM_X86_64, refused[i], 0, &argument));
}

static void test_specs(void **state)
{
	static const char *const refused[] = {
		"",
		"shop:entry",
		"usdt:",
		"usdt:/shop",
		"usdt::shop:entry",
		"usdt:/shop:shop:",
		"kprobe:/shop:f",
		"uprobe:/shop:f,id=0",
		"uprobe:/shop:f,id=arg",
		"uprobe:/shop:f,id=arg1x",
		"uprobe:/shop:f,key=arg1",
	};
	struct probe_spec spec;

	(void)state;
	assert_int_equal(
		probe_spec_parse("usdt:/a,b/shop:pay:done,id=arg11", &spec, error, sizeof(error)),
		0);
	assert_string_equal(spec.file, "/a,b/shop");
	assert_string_equal(spec.provider, "pay");
	assert_string_equal(spec.name, "done");
	assert_int_equal(spec.id_argument, 11);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(probe_spec_parse(refused[i], &spec, error, sizeof(error)),
				 -EINVAL);
}

static void test_rustls_is_named(void **state)
{
	(void)state;
	sample_init(&sample, EM_X86_64);
	find_builtin();
	assert_null(libraries_unreadable_in(&found));
	/* hooklag's own file holds the marker by itself. */
	snprintf(sample.constants, sizeof(sample.constants), "/rustls-");
	find_builtin();
	assert_null(libraries_unreadable_in(&found));
	snprintf(sample.constants, sizeof(sample.constants), "registry/rustls-0.23.1/src/conn.rs");
	find_builtin();
	assert_string_equal(libraries_unreadable_in(&found)->name, "rustls");

	/* TLS that can be read takes precedence. */
	sample_function(&sample, 0, "SSL_read", CODE("\x55\x5d\xc3"));
	find_builtin();
	assert_string_equal(libraries_readable_in(&found)->name, "OpenSSL");
	assert_null(libraries_unreadable_in(&found));
}

static void test_the_child_reads_a_real_file(void **state)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	struct probe_spec spec;

	DTRACE_PROBE1(unit, real, state);
	assert_int_equal(
		probe_spec_parse("usdt:self:unit:real,id=arg0", &spec, error, sizeof(error)), 0);
	assert_int_equal(elf_find_named(fd, &spec, &found, error, sizeof(error)), 0);
	assert_int_equal(found.count, 1);
	assert_true(found.list[0].argument.present);

	assert_int_equal(
		probe_spec_parse("uprobe:self:test_the_child", &spec, error, sizeof(error)), 0);
	assert_int_equal(elf_find_named(fd, &spec, &found, error, sizeof(error)), -ENOENT);
	assert_says(error, __func__);
	close(fd);
}

static void test_the_child_answers_in_plain_text_and_refuses_other_files(void **state)
{
	int fd = memfd_create("sample", 0), own = open("/proc/self/exe", O_RDONLY);
	Elf64_Ehdr header;

	(void)state;
	assert_int_equal(elf_find_builtin(fd, &found), -ENOEXEC);
	assert_int_equal(read(own, &header, sizeof(header)), sizeof(header));
	sample_init(&sample, header.e_machine);
	sample_usdt(&sample, "a\x1b[2J", "b\n", "");
	assert_int_equal(pwrite(fd, &sample, sizeof(sample), 0), sizeof(sample));
	assert_int_equal(elf_find_builtin(fd, &found), 0);
	assert_string_equal(found.usdt_probes, "a?[2J:b?");
	assert_int_equal(pwrite(fd, "#!/bin/sh", 9, 0), 9);
	assert_int_equal(elf_find_builtin(fd, &found), -ENOEXEC);
	close(fd);
	close(own);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_shared_callee_stands_for_both_forms),
		cmocka_unit_test(test_a_callee_with_another_signature_is_not_used),
		cmocka_unit_test(test_a_long_function_is_no_wrapper),
		cmocka_unit_test(test_the_newest_form_gives_the_callee_its_signature),
		cmocka_unit_test(test_a_form_that_jumps_to_the_newest_is_covered_by_it),
		cmocka_unit_test(test_a_tail_call_hides_an_exit),
		cmocka_unit_test(test_go_tables),
		cmocka_unit_test(test_go_that_cannot_be_shown_safe_is_left_alone),
		cmocka_unit_test(test_usdt),
		cmocka_unit_test(test_a_note_that_would_corrupt_the_process_is_refused),
		cmocka_unit_test(test_usdt_arguments),
		cmocka_unit_test(test_specs),
		cmocka_unit_test(test_rustls_is_named),
		cmocka_unit_test(test_the_child_reads_a_real_file),
		cmocka_unit_test(test_the_child_answers_in_plain_text_and_refuses_other_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
