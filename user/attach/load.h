/* Loads the BPF programs in the form that this kernel can take. It attaches nothing. */
#pragma once

#include "discover/surveyed.h"

struct hooklag_bpf;

/* What a kernel may lack, and hooklag can do without. */
enum load_option {
	LOAD_FIREWALL_DROPS,
	LOAD_SKIP_COUNTS,
	LOAD_OPTION_COUNT
};

/* What `doctor` says of a kernel that lacks an option. */
struct load_absence {
	const char *code, *text;
};

extern const struct load_absence load_absences[]; /* by enum load_option */

/* Returns NULL with one line of cause and remedy in `error`. `has` is filled in either way. */
struct hooklag_bpf *load_programs(const struct target *target, const struct survey *survey,
				  bool has[LOAD_OPTION_COUNT], char *error, size_t error_size);
void load_free(struct hooklag_bpf *bpf);
