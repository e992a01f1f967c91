/* Records other than callbacks, as a short sentence for a person. */
#pragma once

#include "record/record.h"

#define NOTICE_SIZE 512

/* False for a type that has no sentence. Pass the text through text_safe before printing it. */
bool notice_format(char out[NOTICE_SIZE], const struct record *record);

/* "12.3s slow" or "250ms fast", from local minus reference. Returns `out`. */
#define NOTICE_OFFSET_SIZE 32
char *notice_offset(char out[NOTICE_OFFSET_SIZE], int64_t offset_us);
#define NOTICE_OFFSET(offset_us) notice_offset((char[NOTICE_OFFSET_SIZE]){0}, (offset_us))
