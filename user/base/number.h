/* Whole numbers that may be unknown, and numbers as text without printf. */
#pragma once

#include <stdint.h>

/* A number that was not observed. Every output shows it as null. */
#define NUMBER_NULL INT64_MIN

/* Each writes at most NUMBER_LENGTH_MAX bytes and no NUL, and returns the end. */
#define NUMBER_LENGTH_MAX 21
char *number_put_integer(char *out, int64_t value);
/* Thousandths as a decimal: "-1.250". */
char *number_put_decimal(char *out, int64_t thousandths);
