/* A small ELF file in memory, with symbols, a USDT note and a Go table, for tests to alter. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SAMPLE_BASE 0x400000
#define SAMPLE_SLOTS 6
#define SAMPLE_SLOT_SIZE 96
#define SAMPLE_ADDRESS(member) (SAMPLE_BASE + offsetof(struct sample, member))

enum sample_section {
	SAMPLE_NAMES = 1,
	SAMPLE_SYMBOLS,
	SAMPLE_NOTE,
	SAMPLE_CONSTANTS,
	SAMPLE_GO_MODULE,
	SAMPLE_GO_TABLE,
	SAMPLE_SECTIONS,
};

struct sample {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	Elf64_Shdr sections[SAMPLE_SECTIONS];
	char names[SAMPLE_SECTIONS + SAMPLE_SLOTS][24];
	Elf64_Sym symbols[SAMPLE_SLOTS];
	struct {
		Elf64_Nhdr header;
		char owner[8];
		struct __attribute__((packed)) {
			uint64_t probe, base, semaphore;
			char texts[60];
		} body;
	} note;
	char constants[64];
	struct sample_go_table {
		uint32_t magic;
		uint8_t padding[2], quantum, pointer_size;
		uint64_t count, files, text, names_offset, units_offset, unused[2], entries_offset;
		char names[SAMPLE_SLOTS][40];
		uint32_t entries[SAMPLE_SLOTS + 1][2];
		uint32_t functions[SAMPLE_SLOTS][2];
	} go;
	uint8_t text[SAMPLE_SLOTS][SAMPLE_SLOT_SIZE];
	/* From here on it is writable. */
	uint64_t go_module[23];
	uint16_t semaphore;
};

static inline void sample_section(struct sample *sample, int index, const char *name, int type,
				  size_t offset, size_t size)
{
	snprintf(sample->names[index], sizeof(*sample->names), "%s", name);
	sample->sections[index] = (Elf64_Shdr){
		.sh_name = index * sizeof(*sample->names),
		.sh_type = type,
		.sh_addr = SAMPLE_BASE + offset,
		.sh_offset = offset,
		.sh_size = size,
		.sh_link = SAMPLE_NAMES,
	};
}

#define SAMPLE_SECTION(sample, index, name, type, member)                                          \
	sample_section(sample, index, name, type, offsetof(struct sample, member),                 \
		       sizeof((sample)->member))

static inline void sample_init(struct sample *sample, int machine)
{
	size_t data = offsetof(struct sample, go_module);

	memset(sample, 0, sizeof(*sample));
	sample->header = (Elf64_Ehdr){
		.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct sample, segments),
		.e_shoff = offsetof(struct sample, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 2,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SAMPLE_SECTIONS,
		.e_shstrndx = SAMPLE_NAMES,
	};
	sample->segments[0] = (Elf64_Phdr){.p_type = PT_LOAD,
					   .p_flags = PF_R | PF_X,
					   .p_vaddr = SAMPLE_BASE,
					   .p_filesz = data};
	sample->segments[1] = (Elf64_Phdr){.p_type = PT_LOAD,
					   .p_flags = PF_R | PF_W,
					   .p_offset = data,
					   .p_vaddr = SAMPLE_BASE + data,
					   .p_filesz = sizeof(*sample) - data};
	SAMPLE_SECTION(sample, SAMPLE_NAMES, ".strtab", SHT_STRTAB, names);
	SAMPLE_SECTION(sample, SAMPLE_SYMBOLS, ".dynsym", SHT_DYNSYM, symbols);
	SAMPLE_SECTION(sample, SAMPLE_CONSTANTS, ".rodata", SHT_PROGBITS, constants);
	memset(sample->text, 0xcc, sizeof(sample->text));
}

/* With a NULL name, the code is there and no symbol names it. */
static inline void sample_function(struct sample *sample, int slot, const char *name,
				   const void *code, size_t size)
{
	memcpy(sample->text[slot], code, size);
	if (!name)
		return;
	snprintf(sample->names[SAMPLE_SECTIONS + slot], sizeof(*sample->names), "%s", name);
	sample->symbols[slot] = (Elf64_Sym){
		.st_name = (SAMPLE_SECTIONS + slot) * sizeof(*sample->names),
		.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
		.st_shndx = 1,
		.st_value = SAMPLE_ADDRESS(text) + slot * SAMPLE_SLOT_SIZE,
		.st_size = size,
	};
}

/* Makes it a Go program, whose functions are the first `count` slots. */
static inline void sample_go(struct sample *sample, const char *const *names, uint32_t count)
{
	struct sample_go_table *go = &sample->go;

	SAMPLE_SECTION(sample, SAMPLE_GO_TABLE, ".gopclntab", SHT_PROGBITS, go);
	SAMPLE_SECTION(sample, SAMPLE_GO_MODULE, ".go.module", SHT_PROGBITS, go_module);
	*go = (struct sample_go_table){
		.magic = 0xfffffff1,
		.pointer_size = 8,
		.count = count,
		.text = SAMPLE_ADDRESS(text),
		.names_offset = offsetof(struct sample_go_table, names),
		.units_offset = offsetof(struct sample_go_table, entries),
		.entries_offset = offsetof(struct sample_go_table, entries),
	};
	go->units_offset--;
	for (uint32_t i = 0; i < count; i++) {
		snprintf(go->names[i], sizeof(*go->names), "%s", names[i]);
		go->entries[i][0] = go->functions[i][0] = i * SAMPLE_SLOT_SIZE;
		go->entries[i][1] = sizeof(go->entries) + i * sizeof(*go->functions);
		go->functions[i][1] = i * sizeof(*go->names);
	}
	go->entries[count][0] = count * SAMPLE_SLOT_SIZE;
	sample->go_module[0] = SAMPLE_ADDRESS(go);
	sample->go_module[1] = SAMPLE_ADDRESS(go.names);
	sample->go_module[22] = SAMPLE_ADDRESS(text);
}

/* Puts a probe, with a semaphore, on a nop at the start of the last slot. */
static inline void sample_usdt(struct sample *sample, const char *provider, const char *name,
			       const char *arguments)
{
	SAMPLE_SECTION(sample, SAMPLE_NOTE, ".note.stapsdt", SHT_NOTE, note);
	sample->note.header = (Elf64_Nhdr){8, sizeof(sample->note.body), 3};
	memcpy(sample->note.owner, "stapsdt", 8);
	sample->note.body.probe = SAMPLE_ADDRESS(text[SAMPLE_SLOTS - 1]);
	sample->note.body.semaphore = SAMPLE_ADDRESS(semaphore);
	snprintf(sample->note.body.texts, sizeof(sample->note.body.texts), "%s%c%s%c%s", provider,
		 0, name, 0, arguments);
	memcpy(sample->text[SAMPLE_SLOTS - 1],
	       sample->header.e_machine == EM_X86_64 ? "\x90\xcc\xcc\xcc" : "\x1f\x20\x03\xd5", 4);
}
