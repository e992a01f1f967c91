/* The containers that connections belong to, by the keys of bpf/tenant_events.h. */
#pragma once

#include "record/tenant.h"
#include "timeline/model/model.h"

struct tenant {
	struct tenant_news news;
	bool is_known;	/* false while the namer has not answered */
	uint32_t users; /* connections */
	UT_hash_handle hh;
};

void tenants_take(struct model *model, const struct tenant_news *news);

/* Until when an event of this time and key should wait for news; or 0. */
uint64_t tenants_awaited_until(const struct model *model, uint64_t key, uint64_t mono_ns);

/* NULL for the key 0. Hold it before the next sweep. */
struct tenant *tenants_get(struct model *model, uint64_t key);

/* Either may be NULL. */
void tenants_hold(struct tenant **holder, struct tenant *tenant);

/* Frees those that nothing holds and that have gone, or with `all` even those that have not. */
void tenants_sweep(struct model *model, bool all);

/* These take NULL. The container is all null for a tenant that is in none, or is not known. */
const struct container *tenant_container(const struct tenant *tenant);

/* The kernel side traces a new server until the attacher has judged it. */
enum standing {
	STANDING_TRACED,
	STANDING_REFUSED,  /* what it served gets no record and no count */
	STANDING_IN_DOUBT, /* what it served counts as lost */
};

enum standing tenant_standing(const struct model *model, const struct tenant *tenant,
			      bool is_granted);

static inline enum standing tenant_standing_on(const struct model *model, const struct conn *conn)
{
	return tenant_standing(model, conn->tenant, conn->is_granted);
}
