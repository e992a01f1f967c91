#include "elf/image.h"

#include <string.h>

#include "base/array.h"

static void find_segments(struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_offset <= image->size &&
		    segment.p_filesz <= image->size - segment.p_offset &&
		    image->segment_count < IMAGE_SEGMENTS_MAX)
			image->segments[image->segment_count++] = segment;
}

bool image_open(struct image *image, void *bytes, size_t size)
{
	GElf_Ehdr header;

	elf_version(EV_CURRENT);
	*image = (struct image){.elf = elf_memory(bytes, size), .bytes = bytes, .size = size};
	if (!gelf_getehdr(image->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
		image_close(image);
		return false;
	}
	image->machine = header.e_machine;
	find_segments(image);
	return true;
}

void image_close(struct image *image)
{
	elf_end(image->elf);
	image->elf = NULL;
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size,
			      uint32_t flags)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const GElf_Phdr *segment = &image->segments[i];
		uint64_t into = address - segment->p_vaddr;

		if ((segment->p_flags & flags) == flags && address >= segment->p_vaddr &&
		    into < segment->p_filesz && size <= segment->p_filesz - into)
			return image->bytes + segment->p_offset + into;
	}
	return NULL;
}

bool image_code_at(const struct image *image, uint64_t address, uint64_t size, struct code *code)
{
	const uint8_t *bytes = image_bytes_at(image, address, size, PF_X);

	if (!bytes)
		return false;
	*code = (struct code){bytes, size, address, bytes - image->bytes};
	return true;
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return NULL;
	while ((section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, header)) {
		const char *found = elf_strptr(image->elf, names, header->sh_name);

		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

uint64_t image_pointer_at(const struct image *image, uint64_t address)
{
	const uint8_t *bytes = image_bytes_at(image, address, sizeof(uint64_t), 0);
	uint64_t pointer = 0;
	GElf_Shdr header;
	GElf_Rela relocation;

	if (bytes)
		memcpy(&pointer, bytes, sizeof(pointer));
	if (pointer)
		return pointer;

	/* Some linkers leave a relocated word at zero, with its value in the relocation alone. */
	Elf_Data *data = elf_getdata(image_section(image, ".rela.dyn", &header), NULL);

	for (int i = 0; gelf_getrela(data, i, &relocation); i++)
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return relocation.r_addend;
	return 0;
}

void image_each_function(const struct image *image, image_visitor *visit, void *context)
{
	static const char *const tables[] = {".dynsym", ".symtab"};

	for (size_t table = 0; table < ARRAY_SIZE(tables); table++) {
		GElf_Shdr header = {0};
		Elf_Data *data = elf_getdata(image_section(image, tables[table], &header), NULL);
		GElf_Sym symbol;

		for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
			if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
			    symbol.st_shndx == SHN_UNDEF)
				continue;

			const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);

			if (name)
				visit(context, name, symbol.st_value, symbol.st_size);
		}
	}
}

void image_each_unwindable(const struct image *image, image_visitor *visit, void *context)
{
	/* Version 1, and the encodings that every linker uses: 4 bytes for each number. */
	static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
	struct entry {
		int32_t start, description; /* both count from the section's start */
	} entries[2];
	const size_t header_size = 12;
	GElf_Shdr section;
	const uint8_t *bytes = image_section(image, ".eh_frame_hdr", &section)
				       ? image_bytes_at(image, section.sh_addr, section.sh_size, 0)
				       : NULL;

	if (!bytes || section.sh_size < header_size || memcmp(bytes, usual, sizeof(usual)) != 0)
		return;
	/* The entries are sorted, so each function ends by the start of the next. */
	for (size_t at = header_size; at + sizeof(entries) <= section.sh_size;
	     at += sizeof(*entries)) {
		memcpy(entries, bytes + at, sizeof(entries));
		if (entries[1].start > entries[0].start)
			visit(context, "", section.sh_addr + entries[0].start,
			      (int64_t)entries[1].start - entries[0].start);
	}
}
