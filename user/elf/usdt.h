/* USDT probes, from the notes that <sys/sdt.h> leaves in a file. */
#pragma once

#include "elf/image.h"
#include "elf/sites.h"

struct usdt_note {
	const char *provider, *name;
	const char *arguments; /* in the assembler's words: "8@%rax -4@16(%rbp)" */
	uint64_t address, semaphore_address;
};

void usdt_each_note(const struct image *image,
		    void (*visit)(void *context, const struct usdt_note *note), void *context);

/* Finds where argument `index` (from 0) is. Returns NULL, or why it cannot serve as an id. */
const char *usdt_find_argument(uint16_t machine, const char *arguments, int index,
			       struct site_argument *argument);
