/* An untrusted ELF image in memory. Every address is checked against the file before it is read. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IMAGE_SEGMENTS_MAX 32

struct image {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	uint16_t machine;			/* EM_X86_64 or EM_AARCH64 */
	GElf_Phdr segments[IMAGE_SEGMENTS_MAX]; /* the loaded ones that lie within the file */
	size_t segment_count;
};

/* A function's instructions. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address, file_offset;
};

/* False unless it is a 64-bit, little-endian program or library for x86-64 or arm64. */
bool image_open(struct image *image, void *bytes, size_t size);
void image_close(struct image *image);

/* The `size` bytes at `address`, if one segment with these PF_ flags holds them all; or NULL. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size,
			      uint32_t flags);
bool image_code_at(const struct image *image, uint64_t address, uint64_t size, struct code *code);

/* The first section of that name, or NULL. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);

/* The pointer that is at `address` once the file is loaded at its link address, or 0. */
uint64_t image_pointer_at(const struct image *image, uint64_t address);

typedef void image_visitor(void *context, const char *name, uint64_t address, uint64_t size);

/* Visits the functions that the file defines. One that is in both symbol tables comes twice. */
void image_each_function(const struct image *image, image_visitor *visit, void *context);

/* Visits every function in the table for unwinding, which a stripped file has too, with no name. */
void image_each_unwindable(const struct image *image, image_visitor *visit, void *context);
