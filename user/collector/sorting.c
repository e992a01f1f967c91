#include "collector/sorting.h"

static void keep_undecided(struct sorting *sorting, const struct record *request)
{
	if (sorting->undecided_count < SORTING_UNDECIDED_MAX)
		sorting->undecided[sorting->undecided_count++] = *request;
	else
		sorting->undecided[sorting->oldest++ % SORTING_UNDECIDED_MAX] = *request;
}

bool sorting_sort(struct sorting *sorting, struct record *record)
{
	struct callback *request = &record->callback;
	size_t known = sorting->sorter.path_count;

	if (judge_is_recognised(request))
		sorter_learn(&sorting->sorter, request->path);
	request->is_callback = sorter_truth(request, sorter_is_callback(&sorting->sorter, request));
	if (request->is_callback == TRUTH_FALSE && sorter_may_belong(request))
		keep_undecided(sorting, record);
	return sorting->sorter.path_count > known;
}

bool sorting_take_reconsidered(struct sorting *sorting, struct record *request)
{
	for (size_t i = 0; i < sorting->undecided_count; i++) {
		if (!sorter_is_callback(&sorting->sorter, &sorting->undecided[i].callback))
			continue;
		*request = sorting->undecided[i];
		request->callback.is_callback = TRUTH_TRUE;
		sorting->undecided[i] = sorting->undecided[--sorting->undecided_count];
		return true;
	}
	return false;
}
