/* OpenSSL, and the forks of it that keep its functions. */
#pragma once

#include "elf/library.h"

extern const struct library openssl_library;
