#include "discover/lasting.h"

#include <stdlib.h>

#include "record/open.h"

/* An age from the kernel's counters can be this much too low. */
#define AGE_ERROR_US (50 * MS_US)

static int compare_inodes(const void *left, const void *right)
{
	const struct unanswered *a = left, *b = right;

	return (a->inode > b->inode) - (a->inode < b->inode);
}

static bool has_query(const struct unanswered_look *look, const struct stray_query *query)
{
	for (size_t i = 0; i < look->query_count; i++)
		if (look->queries[i].inode == query->inode)
			return true;
	return false;
}

/* Returns whether it is to be kept. `before` is sorted by inode. */
static bool carry_over(const struct unanswered_look *before, int64_t elapsed_us,
		       struct unanswered *request)
{
	const struct unanswered *same = before->count
						? bsearch(request, before->list, before->count,
							  sizeof(*request), compare_inodes)
						: NULL;

	/* A TCP connection that is younger than it was has another request. */
	if (!same || (request->sender.port && request->age_us + AGE_ERROR_US < same->age_us))
		return false;
	if (!request->age_us)
		request->age_us = same->age_us + elapsed_us;
	return true;
}

void lasting_confirm(struct unanswered_look *look, const struct survey *survey,
		     int64_t since_mono_us)
{
	struct unanswered_look next;
	size_t kept = 0, queries_kept = 0;

	unanswered_find(&next, survey);
	if (look->count)
		qsort(look->list, look->count, sizeof(*look->list), compare_inodes);
	for (size_t i = 0; i < next.count; i++)
		if (carry_over(look, next.at_mono_us - look->at_mono_us, &next.list[i]) ||
		    next.at_mono_us - next.list[i].age_us < since_mono_us)
			next.list[kept++] = next.list[i];
	for (size_t i = 0; i < next.query_count; i++)
		if (has_query(look, &next.queries[i]))
			next.queries[queries_kept++] = next.queries[i];
	next.count = kept;
	next.query_count = queries_kept;
	unanswered_sort(&next);
	unanswered_free(look);
	*look = next;
}

size_t lasting_overdue(const struct unanswered_look *look)
{
	size_t count = 0;

	while (count < look->count && look->list[count].age_us >= OPEN_OVERDUE_US)
		count++;
	return count;
}
