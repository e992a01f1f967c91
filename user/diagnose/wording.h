/* The sentences of a finding's evidence. Each function appends to `text`. */
#pragma once

#include "base/text.h"
#include "diagnose/fleet.h"
#include "diagnose/replica.h"
#include "diagnose/verdict.h"

/* A sentence that does not fit is left out whole, so that no character or figure is cut. */
__attribute__((format(printf, 2, 3))) void wording_add(char text[DIAGNOSIS_TEXT_SIZE],
						       const char *format, ...);
/* The same, with a format that is first made to agree with `count`, as by text_agree. */
__attribute__((format(printf, 3, 4))) void wording_add_for(char text[DIAGNOSIS_TEXT_SIZE],
							   int64_t count, const char *format, ...);
void wording_add_once(char text[DIAGNOSIS_TEXT_SIZE], const char *sentence);
/* "12 of 80 callbacks were slow in the handler: 1.2s on average and 3s at worst." */
void wording_symptom(char text[DIAGNOSIS_TEXT_SIZE], const struct fleet *fleet,
		     enum symptom symptom, const struct sample *sample);
void wording_burst(char text[DIAGNOSIS_TEXT_SIZE], const struct burst *burst,
		   const struct zone *zone);
void wording_subjects(char text[DIAGNOSIS_TEXT_SIZE], enum subject_kind kind,
		      const struct subjects *subjects);

/* "container app (id 0f3a9c1b22de) of pod shop/pay-7d9f-x2k". Returns `out`. */
#define WORDING_CONTAINER_SIZE (RECORD_CONTAINER_SIZE + CONTAINER_LABEL_SIZE + 48)
const char *wording_container(const struct container *container, char out[WORDING_CONTAINER_SIZE]);
#define WORDING_CONTAINER(container)                                                               \
	wording_container((container), (char[WORDING_CONTAINER_SIZE]){0})

/* "1 callback", or "2 requests" where more than callbacks are judged. */
#define WORDING_JUDGED(fleet, count) TEXT_COUNT((count), fleet_noun(fleet))

static inline const char *wording_trouble(enum trouble trouble, int64_t count)
{
	if (trouble != TROUBLE_SLOW)
		return "failed";
	return count == 1 ? "was slow" : "were slow";
}

/* Says who gave up, in the evidence and the next step. `callbacks` must be set. */
void wording_endings(const struct endings *endings, struct finding *finding);

/* How many of one provider's callbacks reached its time-out, or came close to it. */
void wording_deadlines(char text[DIAGNOSIS_TEXT_SIZE], const struct provider_deadlines *of);
