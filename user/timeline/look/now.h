/* What an open callback waits on at this moment, as against where its time has gone. */
#pragma once

#include "record/open.h"
#include "timeline/emit/segments.h"
#include "timeline/look/looker.h"

/* Completes the draft of an open callback, whose segments have been measured, and fills `now`. */
void now_complete(struct looker *looker, const struct draft *draft, struct course *course,
		  struct open_holdup *now);
/* Copies the fields that name this holdup. */
void now_copy(struct callback *to, const struct callback *from, enum holdup holdup);
