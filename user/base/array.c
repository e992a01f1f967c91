#include "base/array.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void *array_grow(void *array, size_t count, size_t item_size)
{
	/* The capacity is not stored: it is the least power of two that holds `count`. */
	bool is_full = !(count & (count - 1));
	char *grown =
		is_full ? memory_checked(reallocarray(array, count ? 2 * count : 1, item_size))
			: array;

	memset(grown + count * item_size, 0, item_size);
	return grown;
}
