#include "elf/go.h"

#include <string.h>

#include "base/array.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

/* runtime.pcHeader. The offsets count from its start. */
struct table_header {
	uint32_t magic;
	uint8_t padding[2], instruction_quantum, pointer_size;
	uint64_t function_count, file_count, text_start;
	uint64_t names_offset, units_offset, files_offset, lines_offset, functions_offset;
};

/* runtime.functab. One more entry than there are functions gives the last one's end. */
struct table_entry {
	uint32_t text_offset;
	uint32_t function_offset;
};

/* How runtime._func begins. */
struct table_function {
	uint32_t text_offset;
	uint32_t name_offset;
};

/* The words of runtime.moduledata that are needed. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
};

bool go_is_program(const struct image *image)
{
	GElf_Shdr header;

	return image_section(image, ".go.buildinfo", &header) ||
	       image_section(image, ".note.go.buildid", &header) ||
	       image_section(image, ".gopclntab", &header);
}

static bool read_at(const struct image *image, uint64_t address, void *out, size_t size)
{
	const uint8_t *bytes = image_bytes_at(image, address, size, 0);

	if (bytes)
		memcpy(out, bytes, size);
	return bytes;
}

static bool read_header(const struct image *image, uint64_t address, struct table_header *header)
{
	return read_at(image, address, header, sizeof(*header)) &&
	       (header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) &&
	       !header->padding[0] && !header->padding[1] && header->pointer_size == 8 &&
	       header->function_count < image->size / sizeof(struct table_entry) &&
	       header->names_offset < header->units_offset &&
	       header->units_offset < header->functions_offset;
}

/* Returns the table's address, or 0. */
static uint64_t find_table(const struct image *image, struct table_header *header)
{
	/* A system linker folds a position-independent program's table into .data.rel.ro. */
	static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
	GElf_Shdr section;

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		if (!image_section(image, homes[i], &section) ||
		    !image_bytes_at(image, section.sh_addr, section.sh_size, 0))
			continue;
		for (uint64_t into = 0; into < section.sh_size; into += sizeof(uint64_t))
			if (read_header(image, section.sh_addr + into, header))
				return section.sh_addr + into;
	}
	return 0;
}

/* Where Go's own code starts, which is past the start of .text in a program that holds C. */
static uint64_t find_text(const struct image *image, uint64_t table,
			  const struct table_header *header)
{
	uint64_t text = image_pointer_at(image, table + offsetof(struct table_header, text_start));
	GElf_Shdr section;

	/* From Go 1.26 the header leaves it out, and the module's data has a section to itself. */
	if (!text && image_section(image, ".go.module", &section) &&
	    image_pointer_at(image, section.sh_addr + 8 * MODULE_TABLE) == table &&
	    image_pointer_at(image, section.sh_addr + 8 * MODULE_NAMES) ==
		    table + header->names_offset)
		text = image_pointer_at(image, section.sh_addr + 8 * MODULE_TEXT);
	return text;
}

bool go_each_function(const struct image *image, image_visitor *visit, void *context)
{
	struct table_header header;
	uint64_t table = find_table(image, &header);

	if (!table)
		return false;

	uint64_t text = find_text(image, table, &header);
	uint64_t functions = table + header.functions_offset;
	uint64_t names_size = header.units_offset - header.names_offset;
	const char *names =
		(const char *)image_bytes_at(image, table + header.names_offset, names_size, 0);
	const char *names_end = names ? memrchr(names, '\0', names_size) : NULL;

	if (!text || !names_end)
		return false;
	for (uint64_t i = 0; i < header.function_count; i++) {
		struct table_entry entries[2];
		struct table_function function;

		if (!read_at(image, functions + i * sizeof(*entries), entries, sizeof(entries)) ||
		    !read_at(image, functions + entries[0].function_offset, &function,
			     sizeof(function)) ||
		    function.text_offset != entries[0].text_offset ||
		    entries[1].text_offset < entries[0].text_offset ||
		    function.name_offset > (size_t)(names_end - names))
			return false;
		visit(context, names + function.name_offset, text + function.text_offset,
		      entries[1].text_offset - entries[0].text_offset);
	}
	return true;
}
