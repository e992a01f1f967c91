/* Bytes from outside, made into valid UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Copies any bytes into a record's text field, as valid UTF-8 with a NUL. A bad byte or a NUL
 * becomes U+FFFD, and what does not fit is cut between characters. Returns the length.
 */
size_t utf8_copy(char *field, size_t field_size, const void *bytes, size_t length);

/* Reads one character, and returns how many bytes it took. A bad byte reads as U+FFFD. */
size_t utf8_decode(const char *text, size_t length, uint32_t *character);
