/* A set of the members of one enum: causes, symptoms or reasons. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SET_MEMBERS_MAX 256

struct set {
	uint64_t words[SET_MEMBERS_MAX / 64];
};

static inline void set_add(struct set *set, unsigned member)
{
	set->words[member / 64] |= UINT64_C(1) << member % 64;
}

static inline bool set_has(const struct set *set, unsigned member)
{
	return set->words[member / 64] >> member % 64 & 1;
}
