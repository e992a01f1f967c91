#include "diagnose/wording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/utf8.h"

#define SHORT_ID_LENGTH 12

static void append(char text[DIAGNOSIS_TEXT_SIZE], const char *format, va_list arguments)
{
	char sentence[DIAGNOSIS_TEXT_SIZE];
	size_t used = strlen(text);
	/* NOLINTNEXTLINE(clang-analyzer-valist.*): clang-tidy 14 loses track of a va_list. */
	size_t length = vsnprintf(sentence, sizeof(sentence), format, arguments);

	if (used + 1 + length < DIAGNOSIS_TEXT_SIZE)
		snprintf(text + used, DIAGNOSIS_TEXT_SIZE - used, "%s%s", used ? " " : "",
			 sentence);
}

void wording_add(char text[DIAGNOSIS_TEXT_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(text, format, arguments);
	va_end(arguments);
}

void wording_add_for(char text[DIAGNOSIS_TEXT_SIZE], int64_t count, const char *format, ...)
{
	char agreed[DIAGNOSIS_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	append(text, text_agree(agreed, sizeof(agreed), count, format), arguments);
	va_end(arguments);
}

void wording_add_once(char text[DIAGNOSIS_TEXT_SIZE], const char *sentence)
{
	if (!strstr(text, sentence))
		wording_add(text, "%s", sentence);
}

void wording_symptom(char text[DIAGNOSIS_TEXT_SIZE], const struct fleet *fleet,
		     enum symptom symptom, const struct sample *sample)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	const struct occurrences *seen = &sample->seen;
	int64_t samples = rule->limit_us ? seen->count : seen->retries;
	int64_t mean_us = samples ? occurrences_mean_us(seen, samples) : 0;
	/* The time of one that was cut short says when somebody gave up, and no more. */
	int64_t cut = endings_cut(&seen->endings);
	char detail[160] = "", usual[64] = "";

	if (seen->usual_p95_us)
		snprintf(usual, sizeof(usual), ", against a baseline p95 of %s",
			 TEXT_DURATION(seen->usual_p95_us));
	if (rule->limit_us && cut >= seen->count && cut > seen->endings.of[ENDING_OPEN].count)
		text_agree(detail, sizeof(detail), seen->count, ", and {was|were} cut short");
	else if (rule->limit_us && seen->count == 1)
		snprintf(detail, sizeof(detail), ": %s%s%s", cut ? "at least " : "",
			 TEXT_DURATION(seen->max_us), usual);
	else if (rule->limit_us)
		snprintf(detail, sizeof(detail), ": %s%s on average and %s at worst%s",
			 cut ? "at least " : "", TEXT_DURATION(mean_us),
			 TEXT_DURATION(seen->max_us), usual);
	else if (seen->retries)
		snprintf(detail, sizeof(detail), "; %" PRId64 " came again, %s later%s",
			 seen->retries, TEXT_DURATION(mean_us),
			 TEXT_AGREE(seen->retries, "{ on average}"));
	wording_add(text, "%" PRId64 " of %s %s%s.", seen->count,
		    rule->population == POPULATION_CONNECTIONS
			    ? TEXT_COUNT(sample->population, "arrival")
			    : WORDING_JUDGED(fleet, sample->population),
		    TEXT_AGREE(seen->count, rule->phrase), detail);
}

void wording_burst(char text[DIAGNOSIS_TEXT_SIZE], const struct burst *burst,
		   const struct zone *zone)
{
	const char *from = TIMESTAMP_PLAIN(burst->from_at, zone);

	wording_add(text, "It was %" PRId64 " of %" PRId64 " in the ten minutes from %.16s %s.",
		    burst->count, burst->population, from, from + TIMESTAMP_PLAIN_ZONE);
}

void wording_subjects(char text[DIAGNOSIS_TEXT_SIZE], enum subject_kind kind,
		      const struct subjects *subjects)
{
	char names[DIAGNOSIS_TEXT_SIZE / 2];

	if (subjects_format(subjects, names, sizeof(names))[0])
		wording_add(text, "%s %s.", subjects_opening(kind), names);
}

const char *wording_container(const struct container *container, char out[WORDING_CONTAINER_SIZE])
{
	char label[CONTAINER_LABEL_SIZE], id[SHORT_ID_LENGTH + 1], brackets[sizeof(id) + 8] = "";

	utf8_copy(id, sizeof(id), container->id, strlen(container->id));
	if (*id && strcmp(id, container->name) != 0)
		snprintf(brackets, sizeof(brackets), " (id %s)", id);
	snprintf(out, WORDING_CONTAINER_SIZE, "container %s%s%s%s", container->name, brackets,
		 *container->pod ? " of pod " : "",
		 *container->pod ? container_label(container, label) : "");
	return out;
}

#define SPREAD_SIZE (2 * TEXT_DURATION_SIZE + 4)

/* "1.00s", or "1.00s to 3.20s". */
static const char *spread(char out[SPREAD_SIZE], const struct ending_times *times)
{
	if (times->most_us - times->least_us <= times->most_us / 10)
		return text_duration(out, times->least_us + (times->most_us - times->least_us) / 2);
	snprintf(out, SPREAD_SIZE, "%s to %s", TEXT_DURATION(times->least_us),
		 TEXT_DURATION(times->most_us));
	return out;
}
#define SPREAD(times) spread((char[SPREAD_SIZE]){0}, (times))

static void describe_leaving(const struct endings *endings, struct finding *finding)
{
	const struct ending_times *left = &endings->of[ENDING_SENDER_LEFT];

	if (left->count >= finding->callbacks)
		wording_add_for(finding->evidence, left->count,
				"{It was not|None was} answered: the sender left after %s.",
				SPREAD(left));
	else
		wording_add(finding->evidence,
			    "The sender left after %s, with no answer, for %" PRId64 " of them.",
			    SPREAD(left), left->count);
}

/* Returns whether the next step now names a time-out. */
static bool advise_on_deadlines(const struct provider_deadlines *of, struct finding *finding)
{
	const int64_t *counts = of->counts;
	int64_t missed = counts[DEADLINE_LEFT_AT] + counts[DEADLINE_PASSED];
	const char *timeout = TEXT_DURATION(of->habits->timeout_us);

	if (counts[DEADLINE_LEFT_SOONER] > missed)
		wording_add(
			finding->next,
			"For %s, the provider's own time-out is %s, so check for a shorter one in a balancer or CDN in front.",
			of->provider, timeout);
	else if (missed)
		wording_add(finding->next,
			    "For %s, the provider's own time-out is %s: answer within it.",
			    of->provider, timeout);
	if (missed && of->habits->timeout_is_final)
		wording_add(finding->next,
			    "Check that these payments were applied, or have %s send them again.",
			    of->provider);
	return missed || counts[DEADLINE_LEFT_SOONER];
}

void wording_deadlines(char text[DIAGNOSIS_TEXT_SIZE], const struct provider_deadlines *of)
{
	const int64_t *counts = of->counts;
	const char *timeout = TEXT_DURATION(of->habits->timeout_us);
	char near[48];

	snprintf(near, sizeof(near), ", after up to %s", TEXT_DURATION(of->nearest_us));

	const struct {
		enum deadline deadline;
		const char *what, *rest;
	} sentences[] = {
		{DEADLINE_LEFT_AT, "the sender had reached", ""},
		{DEADLINE_PASSED, "the answer came after", ", when it no longer counts"},
		{DEADLINE_NEAR, "the answer came close to", near},
	};

	for (size_t i = 0; i < ARRAY_SIZE(sentences); i++)
		if (counts[sentences[i].deadline])
			wording_add(text,
				    "For %" PRId64 " from %s, %s the provider's time-out of %s%s.",
				    counts[sentences[i].deadline], of->provider, sentences[i].what,
				    timeout, sentences[i].rest);
	if (of->habits->timeout_is_final &&
	    counts[DEADLINE_LEFT_AT] + counts[DEADLINE_PASSED] + counts[DEADLINE_NEAR])
		wording_add(text, "After a time-out, %s does not retry.", of->provider);
}

static void describe_retries(const struct provider_deadlines *of, struct finding *finding)
{
	const char *wait = TEXT_DURATION(of->habits->first_retry_us);

	if (of->failed)
		wording_add(finding->evidence, "A first retry by %s is due after %s.", of->provider,
			    wait);
	if (of->like_retries)
		wording_add_for(
			finding->evidence, of->like_retries,
			"%" PRId64
			" {was|were} late by about %s, which is when %s first retries, so look for earlier attempts that failed elsewhere.",
			of->like_retries, wait, of->provider);
}

void wording_endings(const struct endings *endings, struct finding *finding)
{
	const struct ending_times *of = endings->of;
	bool has_advice = false;

	if (of[ENDING_SENDER_LEFT].count)
		describe_leaving(endings, finding);
	if (of[ENDING_PROXY_GAVE_UP].count)
		wording_add(finding->evidence, "The proxy gave up on %" PRId64 " after %s.",
			    of[ENDING_PROXY_GAVE_UP].count, SPREAD(&of[ENDING_PROXY_GAVE_UP]));
	if (of[ENDING_OPEN].count)
		wording_add(finding->evidence, "%" PRId64 " still had no answer after %s.",
			    of[ENDING_OPEN].count, SPREAD(&of[ENDING_OPEN]));
	for (size_t i = 0; i < endings->deadlines.count; i++) {
		wording_deadlines(finding->evidence, &endings->deadlines.of[i]);
		describe_retries(&endings->deadlines.of[i], finding);
		has_advice |= advise_on_deadlines(&endings->deadlines.of[i], finding);
	}
	if (of[ENDING_SENDER_LEFT].count && !has_advice && finding->cause != CAUSE_NOT_ACKED)
		wording_add(
			finding->next,
			"The answer must come before the sender, or a balancer in front, gives up.");
}
