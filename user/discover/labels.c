#include "discover/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define LABELS_SHOWN 4
#define TAIL_SIZE sizeof(" and 1000000 more")

static int compare(const void *left, const void *right)
{
	return strverscmp(left, right);
}

void labels_add(struct labels *labels, const struct container *container)
{
	char label[CONTAINER_LABEL_SIZE];

	if (!*container_label(container, label) ||
	    (labels->count && bsearch(label, labels->list, labels->count, sizeof(label), compare)))
		return;
	memcpy(ARRAY_PUSH(labels->list, labels->count), label, sizeof(label));
	qsort(labels->list, labels->count, sizeof(label), compare);
}

bool labels_are_same(const struct labels *a, const struct labels *b)
{
	size_t same = 0;

	while (same < a->count && same < b->count && !strcmp(a->list[same], b->list[same]))
		same++;
	return same == a->count && same == b->count;
}

char *labels_text(char out[LABELS_TEXT_SIZE], const struct labels *labels)
{
	size_t used = 0, shown = 0;

	*out = '\0';
	for (; shown < labels->count && shown < LABELS_SHOWN; shown++) {
		const char *before = !shown ? "" : shown + 1 == labels->count ? " and " : ", ";
		char label[LABELS_TEXT_SIZE - TAIL_SIZE];

		text_safe(label, sizeof(label), labels->list[shown]);
		if (used + strlen(before) + strlen(label) >= sizeof(label))
			break;
		used += snprintf(out + used, LABELS_TEXT_SIZE - used, "%s%s", before, label);
	}
	if (shown < labels->count)
		snprintf(out + used, LABELS_TEXT_SIZE - used, " and %zu more",
			 labels->count - shown);
	return out;
}
