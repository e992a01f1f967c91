/* What a reader has to remember about millions of records, spilled to a temporary file. */
#pragma once

#include <sqlite3.h>
#include <stddef.h>

#include "base/complaint.h"
#include "record/record.h"

struct scratch;

struct scratch *scratch_open(complaint *complain);
void scratch_close(struct scratch *scratch);

/* True once any call has failed. It has complained by then. */
bool scratch_failed(const struct scratch *scratch);

/* For those who keep tables of their own in it. They pass each call's outcome to scratch_check. */
sqlite3 *scratch_database(struct scratch *scratch);
bool scratch_check(struct scratch *scratch, bool succeeded);

void scratch_add_mark(struct scratch *scratch, const struct record *mark);
bool scratch_has_marks(const struct scratch *scratch);
void scratch_fold_marks(struct scratch *scratch, struct record *callback);

/* Whether this file is the one to pass the record on: of several, the first to ask is. */
bool scratch_claim(struct scratch *scratch, const struct record *record, size_t file);
