/* Chinese text in GB18030, which contains GBK and GB2312. It needs no file of the host. */
#pragma once

#include <stddef.h>

/*
 * Writes UTF-8 at `*out`, which needs room for twice `length`, and moves `*out` past it. Returns
 * how many bytes it took: fewer than `length` if it stopped at a code that is bad or cut.
 */
size_t gb18030_to_utf8(const char *text, size_t length, char **out);
