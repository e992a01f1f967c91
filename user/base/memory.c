#include "base/memory.h"

#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void memory_exhausted(void)
{
	static const char message[] = "hooklag: out of memory; free some, or raise its limit\n";

	/* Not stdio and exit: they may allocate, or wait for a lock that another thread holds. */
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(2);
}

void memory_give_back(void *start, size_t size)
{
	size_t page = (size_t)getpagesize(), lead = -(uintptr_t)start % page;

	if (size >= lead + page)
		madvise((char *)start + lead, (size - lead) / page * page, MADV_DONTNEED);
}

static int give_back_object(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size, (void)context;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number */
			memory_give_back((void *)(object->dlpi_addr + segment->p_vaddr),
					 segment->p_memsz);
	}
	return 0;
}

void memory_give_back_code(void)
{
	dl_iterate_phdr(give_back_object, NULL);
}
