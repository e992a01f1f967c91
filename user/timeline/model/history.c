#include "timeline/model/history.h"

#include "timeline/model/stamp.h"

#define SEARCHED_MAX 256

static struct stretch *slot(struct history *history, size_t age)
{
	return &history->ring[(history->count - 1 - age) % HISTORY_MAX];
}

const struct stretch *history_at(const struct history *history, size_t age)
{
	if (age >= earlier(history->count, HISTORY_MAX))
		return NULL;
	return &history->ring[(history->count - 1 - age) % HISTORY_MAX];
}

/* Returns the age of the one that it touches, or SIZE_MAX. */
static size_t find_touching(const struct history *history, const struct stretch *stretch)
{
	const struct stretch *old;

	for (size_t age = 0; age < SEARCHED_MAX && (old = history_at(history, age)); age++) {
		if (old->to_mono_ns < stretch->from_mono_ns)
			break;
		if (old->tgid == stretch->tgid && old->kind == stretch->kind &&
		    old->from_mono_ns <= stretch->to_mono_ns)
			return age;
	}
	return SIZE_MAX;
}

void history_add(struct history *history, struct stretch stretch)
{
	if (stretch.to_mono_ns <= stretch.from_mono_ns)
		return;
	size_t age = find_touching(history, &stretch);

	if (age == SIZE_MAX) {
		history->count++;
		age = 0;
	} else {
		stretch.from_mono_ns =
			earlier(stretch.from_mono_ns, slot(history, age)->from_mono_ns);
		stretch.to_mono_ns = later(stretch.to_mono_ns, slot(history, age)->to_mono_ns);
	}
	for (; age && slot(history, age - 1)->to_mono_ns < stretch.to_mono_ns; age--)
		*slot(history, age) = *slot(history, age - 1);
	for (; history_at(history, age + 1) &&
	       slot(history, age + 1)->to_mono_ns > stretch.to_mono_ns;
	     age++)
		*slot(history, age) = *slot(history, age + 1);
	*slot(history, age) = stretch;
}
