#include "timeline/emit/shares.h"

#include "base/utf8.h"
#include "timeline/model/fingerprint.h"

/* With more paths than places, a new one replaces the one with the least time. */
void shares_add(struct shares *shares, struct path path, uint64_t ns)
{
	struct share *share = shares->items, *least = share, *end = share + shares->count;
	struct share new = {XXH3_64bits(path.text, path.length), ns, path};

	shares->total_ns += ns;
	for (; share < end && share->hash != new.hash; share++)
		if (share->ns < least->ns)
			least = share;
	if (share < end)
		share->ns += ns;
	else if (shares->count < SHARES_MAX)
		shares->items[shares->count++] = new;
	else if (least->ns < ns)
		*least = new;
}

void shares_name_largest(const struct shares *shares, char path[RECORD_PATH_SIZE])
{
	const struct share *most = shares->items;

	for (size_t i = 0; i < shares->count; i++)
		if (shares->items[i].ns > most->ns)
			most = &shares->items[i];
	path[0] = '\0';
	if (most->path.text)
		utf8_copy(path, RECORD_PATH_SIZE, most->path.text, most->path.length);
}
