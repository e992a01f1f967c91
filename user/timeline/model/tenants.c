#include "timeline/model/tenants.h"

/* With the drain's own interval, this still lets a record out within a second. */
#define NEWS_WAIT_NS (700 * MS_NS)
/* An event is stamped a moment before or after its key is looked up. */
#define GONE_MARGIN_NS SECOND_NS

static struct tenant *find(const struct model *model, uint64_t key)
{
	struct tenant *tenant;

	HASH_FIND(hh, model->tenants, &key, sizeof(key), tenant);
	return tenant;
}

struct tenant *tenants_get(struct model *model, uint64_t key)
{
	struct tenant *tenant = key ? find(model, key) : NULL;

	if (key && !tenant) {
		tenant = memory_checked(calloc(1, sizeof(*tenant)));
		tenant->news = (struct tenant_news){.key = key, .gone_mono_ns = model->now_mono_ns};
		HASH_ADD(hh, model->tenants, news.key, sizeof(key), tenant);
	}
	return tenant;
}

void tenants_take(struct model *model, const struct tenant_news *news)
{
	struct tenant *tenant = tenants_get(model, news->key);

	if (!tenant)
		return;
	/* A tenant that is told of again as it is removed keeps the names that it had. */
	if (!tenant->is_known || !news->settles_mono_ns || tenant->news.settles_mono_ns) {
		tenant->news = *news;
		tenant->is_known = true;
	}
	tenant->news.gone_mono_ns = news->gone_mono_ns;
}

uint64_t tenants_awaited_until(const struct model *model, uint64_t key, uint64_t mono_ns)
{
	const struct tenant *tenant = key ? find(model, key) : NULL;

	if (!tenant)
		return key ? mono_ns + NEWS_WAIT_NS : 0;
	if (tenant->news.settles_mono_ns <= mono_ns)
		return 0;
	return earlier(tenant->news.settles_mono_ns, mono_ns + NEWS_WAIT_NS);
}

void tenants_hold(struct tenant **holder, struct tenant *tenant)
{
	if (*holder)
		(*holder)->users--;
	*holder = tenant;
	if (tenant)
		tenant->users++;
}

void tenants_sweep(struct model *model, bool all)
{
	struct tenant *tenant, *next;

	HASH_ITER(hh, model->tenants, tenant, next) {
		uint64_t gone_mono_ns = tenant->news.gone_mono_ns;

		if (!tenant->users &&
		    (all || (gone_mono_ns && gone_mono_ns + GONE_MARGIN_NS < model->now_mono_ns))) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash */
			HASH_DEL(model->tenants, tenant);
			free(tenant);
		}
	}
}

const struct container *tenant_container(const struct tenant *tenant)
{
	static const struct container none;

	return tenant ? &tenant->news.container : &none;
}

enum standing tenant_standing(const struct model *model, const struct tenant *tenant,
			      bool is_granted)
{
	if (!tenant || tenant->news.is_admitted)
		return STANDING_TRACED;
	/* Two containers can share a port, so the server's admission alone does not decide. */
	if (tenant->is_known)
		return is_granted && tenant->news.may_appeal ? STANDING_TRACED : STANDING_REFUSED;
	return is_granted || !model->options.admits_only_some ? STANDING_TRACED : STANDING_IN_DOUBT;
}
