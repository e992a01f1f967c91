/* What a reader has to remember about millions of records, spilled to a temporary file. */
#pragma once

#include "base/complaint.h"
#include "store/reader.h"

struct scratch;

struct scratch *scratch_open(complaint *complain);
void scratch_close(struct scratch *scratch);

/* True once any call has failed. It has complained by then. */
bool scratch_failed(const struct scratch *scratch);

void scratch_add_mark(struct scratch *scratch, const struct record *mark);
bool scratch_has_marks(const struct scratch *scratch);
void scratch_fold_marks(struct scratch *scratch, struct record *callback);

/* Whether the record belongs to this file: the first that asks for it gets it. */
bool scratch_claim(struct scratch *scratch, const struct record *record, size_t file);
