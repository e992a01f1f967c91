/* The word for each member of record.h's enums, as every output spells it. */
#pragma once

#include <stddef.h>

#include "record/record.h"

/* Indexed by the enum. The sizes are left out so that names.c can check the length of each. */
extern const char *const segment_names[];
extern const char *const lag_names[];
extern const char *const handler_part_names[];
extern const char *const record_type_names[];

/* The same, for enums that can be null. The _NULL member gives NULL; so does _COUNT. */
extern const char *const outcome_names[], *const answered_by_names[], *const entry_names[];
extern const char *const link_names[], *const handled_by_names[], *const role_names[];
extern const char *const hop_result_names[], *const connection_outcome_names[];
extern const char *const clock_state_names[], *const mark_names[], *const unseen_reason_names[];
extern const char *const party_names[], *const evidence_names[], *const service_names[];
extern const char *const call_result_names[], *const pause_names[];

/* The member that `word` names in one of those tables, or 0 (the _NULL member). */
int names_find(const char *const *names, const char *word, size_t length);
