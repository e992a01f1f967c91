/* Which bundles can be packed with no change to any record or look, and what each is worth. */
#pragma once

#include "timeline/conn/follower.h"
#include "timeline/model/bundle.h"

/* How badly room is needed. */
enum need {
	NEED_NONE,
	NEED_ROOM,	/* else something gives way: the bundle need not be quiet yet */
	NEED_LAST_ROOM, /* else a callback is lost: the bundle may be one itself */
	NEED_ANY_ROOM,	/* else this very bundle is lost: it may even be what holds a worker */
};

bool packable(const struct follower *follower, const struct bundle *bundle, enum need need);

enum rank packable_rank(const struct model *model, const struct bundle *bundle);

/* Its first pending request that may be a callback, or NULL. */
struct exchange *packable_callback(const struct model *model, const struct bundle *bundle);
