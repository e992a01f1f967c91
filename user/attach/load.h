/* Loads the BPF programs in the form that this kernel can take. It attaches nothing. */
#pragma once

#include "discover/survey.h"

struct hooklag_bpf;

/* What a kernel may lack, and hooklag can do without. */
enum kernel_option {
	OPTION_FIREWALL_DROPS,
	OPTION_SKIP_COUNTS,
	OPTION_COUNT
};

extern const struct option_words {
	const char *code, *without;
} option_words[OPTION_COUNT];

/* NULL after one line of cause and remedy in `error`. `has` is filled in either way. */
struct hooklag_bpf *load_programs(const struct target *target, const struct survey *survey,
				  bool has[OPTION_COUNT], char *error, size_t error_size);
void load_free(struct hooklag_bpf *bpf);
