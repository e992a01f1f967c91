/*
 * The search for probe sites, on a valid file that the input damages. After a byte of choices,
 * the input gives the functions' code, and then patches: two bytes of offset and one of value.
 */
#include <assert.h>
#include <stdlib.h>

#include "elf/builtin.h"
#include "elf/libraries.h"
#include "elf/named.h"
#include "elf/placer.h"
#include "elf/usdt.h"
#include "tests/unit/sample_elf.h"

enum choice {
	ARM64 = 1,
	GO = 2,
};

static void check_sites(const struct sites *found)
{
	assert(found->count <= SITES_MAX);
	for (size_t i = 0; i < found->count; i++) {
		assert(found->list[i].file_offset < sizeof(struct sample));
		assert(found->list[i].semaphore_file_offset < sizeof(struct sample));
		assert(found->list[i].argument.register_offset >= 0);
	}
}

static void search(struct sample *sample, uint8_t choices)
{
	static const struct probe_spec specs[] = {
		{.is_usdt = true, .name = "request__startup", .id_argument = 1},
		{.name = "SSL_read", .id_argument = 2},
		{.name = "crypto/tls.(*Conn).Write", .id_argument = 1},
		{.name = "absent", .id_argument = -1},
	};
	struct sites found;
	struct image image;

	if (!image_open(&image, sample, sizeof(*sample)))
		return;
	builtin_find(&image, &found);
	check_sites(&found);
	for (size_t i = 0; i < found.count; i++)
		assert(libraries_function_at(&found.list[i]));
	if (!named_find(&image, &specs[choices >> 6], &found))
		check_sites(&found);
	image_close(&image);
}

static void place_whole_input(const uint8_t *data, size_t size, uint8_t choices)
{
	struct placement placement;

	placer_for(choices & ARM64 ? EM_AARCH64 : EM_X86_64)
		->place(&(struct code){.bytes = data, .size = size}, choices & GO, 4, &placement);
	assert(!size || (placement.entry.offset < size && placement.start.offset < size));
	for (size_t i = 0; i < placement.exit_count; i++) {
		assert(placement.exits[i].offset < size);
		for (size_t other = 0; other < i; other++)
			assert(placement.exits[i].offset != placement.exits[other].offset);
	}
}

static void parse_as_text(const uint8_t *data, size_t size, int machine)
{
	char *text = strndup((const char *)data, size), error[256];
	struct site_argument argument;
	struct probe_spec spec;

	probe_spec_parse(text, &spec, error, sizeof(error));
	usdt_find_argument(machine, text, 0, &argument);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const c_names[] = {"SSL_read", "SSL_read_ex", NULL, "SSL_do_handshake"};
	static const char *const go_names[] = {"crypto/tls.(*Conn).Read",
					       "crypto/tls.(*Conn).Write"};
	static struct sample sample;

	if (!size)
		return 0;

	const uint8_t choices = *data++, *end = data + --size;
	int machine = choices & ARM64 ? EM_AARCH64 : EM_X86_64;

	place_whole_input(data, size, choices);
	parse_as_text(data, size, machine);
	sample_init(&sample, machine);
	sample_usdt(&sample, "php", "request__startup",
		    choices & ARM64 ? "8@x0 8@[sp, 8]" : "8@%rax 8@8(%rsp)");
	if (choices & GO)
		sample_go(&sample, go_names, 2);
	for (int slot = 0; slot < 4 && data < end; slot++) {
		size_t length = *data++ % SAMPLE_SLOT_SIZE;

		length = length < (size_t)(end - data) ? length : (size_t)(end - data);
		sample_function(&sample, slot, c_names[slot], data, length);
		data += length;
	}
	for (; end - data >= 3; data += 3)
		((uint8_t *)&sample)[(data[0] << 8 | data[1]) % sizeof(sample)] = data[2];
	search(&sample, choices);
	return 0;
}
