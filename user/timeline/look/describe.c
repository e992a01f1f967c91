#include "timeline/look/describe.h"

#include <string.h>

#include "timeline/emit/callback.h"
#include "timeline/join/borrowing.h"
#include "timeline/look/now.h"
#include "timeline/look/tentative.h"
#include "timeline/model/chain.h"

struct draft describe_request(const struct looker *looker, const struct exchange *edge,
			      struct record *record)
{
	struct draft draft = callback_begin_open(looker->joiner->emitter, edge->edge, record);
	const struct request *lent = borrowing_lent_head(edge);
	struct callback *callback = draft.callback;

	if (lent) {
		COPY_TEXT(callback->method, lent->print.method);
		utf8_copy(callback->path, sizeof(callback->path), lent->path, lent->path_length);
	}
	if (edge->is_opaque)
		callback->opaque = TRUTH_TRUE;
	return draft;
}

static bool is_being_answered(const struct exchange *edge)
{
	for (const struct exchange *at = edge; at; at = chain_next(at))
		if (at == edge ? at->answer.status : candidates_succeeded(at))
			return true;
	return false;
}

static struct position measure(const struct draft *draft, struct course *course)
{
	for (enum segment segment = 0; segment < SEGMENT_COUNT; segment++)
		draft->callback->segment_us[segment] = NUMBER_NULL;
	draft->callback->gap_us = NUMBER_NULL;
	segments_measure(draft, course);
	return (struct position){course->stage, course->stage_mono_ns,
				 is_being_answered(draft->edge)};
}

/* Where the twins are all in one stage, the request is in it too, since the last of them came. */
static struct position find_position(struct tentative *tentative, const struct draft *draft,
				     struct course *course)
{
	struct position common = {0};

	for (size_t i = 0; i < tentative->twin_count; i++) {
		tentative_suppose(tentative, tentative->twins[i]);

		struct position each = measure(draft, course);

		tentative_suppose(tentative, NULL);
		if (i && each.stage != common.stage)
			tentative->twin_count = 0;
		common = (struct position){each.stage,
					   later(each.stage_mono_ns, common.stage_mono_ns),
					   each.is_being_answered || common.is_being_answered};
	}

	struct position own = measure(draft, course);

	return tentative->twin_count ? common : own;
}

struct position describe_stage(struct looker *looker, struct exchange *edge,
			       const struct draft *draft)
{
	struct tentative tentative;
	struct course course;

	tentative_join(looker, edge, &tentative);

	struct position position = find_position(&tentative, draft, &course);

	looker->steps -= (int64_t)tentative.twin_count * CANDIDATES_MAX;
	tentative_undo(&tentative);
	return position;
}

static bool is_same_wait(const struct open_callback *a, const struct open_callback *b)
{
	char names[2][HOLDUP_TEXT_SIZE];

	return a->now.holdup == b->now.holdup &&
	       !strcmp(holdups_name(&a->record.callback, a->now.holdup, names[0]),
		       holdups_name(&b->record.callback, b->now.holdup, names[1]));
}

static void describe_twin(struct looker *looker, struct tentative *tentative,
			  const struct exchange *edge, size_t index, struct open_callback *twin)
{
	struct draft draft = describe_request(looker, edge, &twin->record);
	struct course course;

	tentative_suppose(tentative, tentative->twins[index]);
	measure(&draft, &course);
	now_complete(looker, &draft, &course, &twin->now);
	tentative_suppose(tentative, NULL);
}

/* The request waits on what all its twins wait on, for as long as the latest of them has. */
static void take_common_wait(struct looker *looker, struct tentative *tentative,
			     const struct exchange *edge, struct open_callback *open)
{
	struct open_callback first, other;

	looker->twins -= (int64_t)tentative->twin_count;
	if (looker->twins < 0)
		return;
	describe_twin(looker, tentative, edge, 0, &first);
	for (size_t i = 1; i < tentative->twin_count && first.now.us; i++) {
		describe_twin(looker, tentative, edge, i, &other);
		if (!is_same_wait(&first, &other))
			return;
		if (other.now.us < first.now.us)
			first.now.us = other.now.us;
		if (other.now.evidence == EVIDENCE_INFERRED)
			first.now.evidence = first.record.callback.downstream_evidence =
				EVIDENCE_INFERRED;
		first.now.is_behind_others |= other.now.is_behind_others;
	}
	if (!first.now.us)
		return;
	open->now = first.now;
	now_copy(&open->record.callback, &first.record.callback, first.now.holdup);
}

void describe_whole(struct looker *looker, struct exchange *edge, struct open_callback *open)
{
	struct draft draft = describe_request(looker, edge, &open->record);
	struct tentative tentative;
	struct course course;

	tentative_join(looker, edge, &tentative);

	struct position position = find_position(&tentative, &draft, &course);

	open->stage = position.stage;
	open->stage_us = draft_between_us(&draft, position.stage_mono_ns, draft.end_mono_ns);
	now_complete(looker, &draft, &course, &open->now);
	if (tentative.twin_count)
		take_common_wait(looker, &tentative, edge, open);
	tentative_undo(&tentative);
}
