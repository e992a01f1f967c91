#include "elf/usdt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "elf/placer.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

/* A note is these three addresses, and then the provider, the name and the arguments. */
struct note_addresses {
	uint64_t probe, base, semaphore;
};

static bool parse_note(const char *bytes, size_t size, uint64_t base, struct usdt_note *note)
{
	const char **texts[] = {&note->provider, &note->name, &note->arguments};
	struct note_addresses addresses;
	size_t used = sizeof(addresses);

	if (size < used)
		return false;
	memcpy(&addresses, bytes, used);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*texts[i] = bytes + used;
		used += strnlen(bytes + used, size - used) + 1;
		if (used > size)
			return false;
	}

	/* Prelinking moves the file's contents, and leaves the addresses in its notes. */
	uint64_t moved = base && addresses.base ? base - addresses.base : 0;

	note->address = addresses.probe + moved;
	note->semaphore_address = addresses.semaphore ? addresses.semaphore + moved : 0;
	return true;
}

void usdt_each_note(const struct image *image,
		    void (*visit)(void *context, const struct usdt_note *note), void *context)
{
	GElf_Shdr section;
	uint64_t base = image_section(image, ".stapsdt.base", &section) ? section.sh_addr : 0;
	Elf_Data *data = elf_getdata(image_section(image, ".note.stapsdt", &section), NULL);
	size_t next = 0, owner, body;
	struct usdt_note note;
	GElf_Nhdr header;

	if (!data || !data->d_buf)
		return;
	while ((next = gelf_getnote(data, next, &header, &owner, &body))) {
		const char *bytes = data->d_buf;

		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) &&
		    parse_note(bytes + body, header.n_descsz, base, &note))
			visit(context, &note);
	}
}

/* "%rax", "(%rax)" or "-16(%rbp)"; on arm64, "x0", "[x0]" or "[sp, 16]". */
static bool parse_operand(uint16_t machine, const char *text, struct site_argument *argument)
{
	char name[8] = "";
	long displacement = 0;
	int length = 0;
	char *rest;

	if (machine == EM_X86_64) {
		displacement = strtol(text, &rest, 0);
		argument->indirect = *rest == '(';
		if (!argument->indirect && rest != text)
			return false;
		sscanf(rest, argument->indirect ? "(%%%7[a-z0-9])%n" : "%%%7[a-z0-9]%n", name,
		       &length);
		text = rest + length;
	} else {
		argument->indirect = *text == '[';
		text += argument->indirect;
		sscanf(text, "%7[a-z0-9]%n", name, &length);
		text += length;
		if (argument->indirect && *text == ',') {
			displacement = strtol(text + 1 + strspn(text + 1, " #"), &rest, 0);
			text = rest;
		}
		if (argument->indirect && *text++ != ']')
			return false;
	}
	argument->register_offset = placer_for(machine)->register_offset(name);
	argument->displacement = (int32_t)displacement;
	return length && (!*text || *text == ' ') && argument->register_offset >= 0 &&
	       argument->displacement == displacement;
}

const char *usdt_find_argument(uint16_t machine, const char *arguments, int index,
			       struct site_argument *argument)
{
	/* An operand may hold a space, so the arguments are counted by their SIZE@. */
	const char *at = strchr(arguments, '@');

	while (at && index--)
		at = strchr(at + 1, '@');
	if (!at)
		return "the probe has no such argument (the first is arg0)";
	if (at == arguments || at[-1] != '8')
		return "that argument is not a pointer to a string (the first is arg0)";
	*argument = (struct site_argument){.present = true, .go_length_offset = -1};
	if (!parse_operand(machine, at + 1, argument))
		return "that argument is a constant or a global; pass the id in a local variable";
	return NULL;
}
