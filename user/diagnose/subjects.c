#include "diagnose/subjects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/utf8.h"
#include "diagnose/tries.h"
#include "record/holdups.h"
#include "record/judge.h"
#include "record/names.h"

#define SUBJECTS_SHOWN 3

static void set_subject(char out[SUBJECT_SIZE], const char *text)
{
	utf8_copy(out, SUBJECT_SIZE, text, strlen(text));
}

void subjects_name_peer(const char *peer, char out[SUBJECT_SIZE])
{
	const char *port = strrchr(peer, ':');

	utf8_copy(out, SUBJECT_SIZE, peer, port ? (size_t)(port - peer) : strlen(peer));
}

static void name_path(const struct callback *c, char out[SUBJECT_SIZE])
{
	set_subject(out, c->path);
}

static void name_peer(const struct callback *c, char out[SUBJECT_SIZE])
{
	subjects_name_peer(c->peer, out);
}

static void name_provider(const struct callback *c, char out[SUBJECT_SIZE])
{
	set_subject(out, c->provider);
}

static void name_holder(const struct callback *c, char out[SUBJECT_SIZE])
{
	set_subject(out, c->held_by);
}

static void name_upstream(const struct callback *c, char out[SUBJECT_SIZE])
{
	const struct hop *hop = tries_suspect(c);

	set_subject(out, hop ? hop->address : "");
}

static void name_downstream(const struct callback *c, char out[SUBJECT_SIZE])
{
	const char *peer = c->downstream_peer, *port = strrchr(peer, ':');
	char text[3 * RECORD_ADDRESS_SIZE], service[HOLDUP_SERVICE_SIZE];
	const char *comma = *holdups_name_service(c, service) ? ", " : "";

	if (!port || !strncmp(peer, "unix:", 5))
		snprintf(text, sizeof(text), "%s%s%s", service, comma, peer);
	else
		snprintf(text, sizeof(text), "%s%sport %s at %s", service, comma, port + 1, peer);
	set_subject(out, text);
}

static void name_child(const struct callback *c, char out[SUBJECT_SIZE])
{
	set_subject(out, c->child_process);
}

static void name_answer(const struct callback *c, char out[SUBJECT_SIZE])
{
	char text[2 * RECORD_PATH_SIZE];

	if (judge_is_unanswered(c))
		snprintf(text, sizeof(text), "%s on %s",
			 c->outcome ? outcome_names[c->outcome] : "unknown", c->path);
	else
		snprintf(text, sizeof(text), "%" PRId64 "%s on %s", c->status,
			 c->status == 200 ? " with the wrong body" : "", c->path);
	set_subject(out, text);
}

static void name_ack(const struct callback *c, char out[SUBJECT_SIZE])
{
	char text[2 * RECORD_PATH_SIZE];

	snprintf(text, sizeof(text), "%" PRId64 "%s%s on %s", c->status, *c->provider ? " to " : "",
		 c->provider, c->path);
	set_subject(out, c->status == NUMBER_NULL ? "" : text);
}

static const struct {
	const char *opening;
	void (*name)(const struct callback *c, char out[SUBJECT_SIZE]);
} kinds[] = {
	[SUBJECT_PATH] = {"Path:", name_path},
	[SUBJECT_PEER] = {"From", name_peer},
	[SUBJECT_PROVIDER] = {"Provider:", name_provider},
	[SUBJECT_UPSTREAM] = {"Upstream:", name_upstream},
	[SUBJECT_HOLDER] = {"The workers were held by", name_holder},
	[SUBJECT_DOWNSTREAM] = {"It was waiting on", name_downstream},
	[SUBJECT_ANSWER] = {"Answer:", name_answer},
	[SUBJECT_ACK] = {"The answer's status was", name_ack},
	[SUBJECT_CHILD] = {"The child process was", name_child},
};
ARRAY_COVERS(kinds, SUBJECT_KIND_COUNT);

void subjects_name(const struct callback *callback, enum subject_kind kind, char out[SUBJECT_SIZE])
{
	kinds[kind].name(callback, out);
}

const char *subjects_opening(enum subject_kind kind)
{
	return kinds[kind].opening;
}

static void add_weight(struct subjects *subjects, const char *name, double weight)
{
	struct subject *lightest = subjects->top;

	for (struct subject *s = subjects->top; s < subjects->top + SUBJECTS_MAX; s++) {
		if (!strcmp(s->name, name)) {
			s->weight += weight;
			s->sure += weight;
			return;
		}
		if (s->weight < lightest->weight)
			lightest = s;
	}
	snprintf(lightest->name, sizeof(lightest->name), "%s", name);
	lightest->weight += weight;
	lightest->sure = weight;
}

void subjects_add(struct subjects *subjects, const char *name, double weight)
{
	if (weight <= 0)
		return;
	subjects->total += weight;
	if (name[0])
		add_weight(subjects, name, weight);
}

void subjects_merge(struct subjects *into, const struct subjects *from)
{
	into->total += from->total;
	for (int i = 0; i < SUBJECTS_MAX; i++)
		if (from->top[i].name[0])
			add_weight(into, from->top[i].name, from->top[i].sure);
}

static int heavier_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;

	return a->sure != b->sure ? (a->sure < b->sure ? 1 : -1) : strcmp(a->name, b->name);
}

const char *subjects_heaviest(const struct subjects *subjects)
{
	const struct subject *heaviest = subjects->top;

	for (int i = 1; i < SUBJECTS_MAX; i++)
		if (heavier_first(&subjects->top[i], heaviest) < 0)
			heaviest = &subjects->top[i];
	return heaviest->name;
}

const char *subjects_majority(const struct subjects *subjects)
{
	for (int i = 0; i < SUBJECTS_MAX; i++)
		if (subjects->top[i].sure * 3 > subjects->total * 2)
			return subjects->top[i].name;
	return "";
}

bool subjects_have(const struct subjects *subjects, const char *name)
{
	for (int i = 0; *name && i < SUBJECTS_MAX; i++)
		if (!strcmp(subjects->top[i].name, name))
			return true;
	return false;
}

char *subjects_format(const struct subjects *subjects, char *out, size_t size)
{
	struct subjects sorted = *subjects;
	size_t used = 0;

	out[0] = '\0';
	qsort(sorted.top, SUBJECTS_MAX, sizeof(sorted.top[0]), heavier_first);
	for (int i = 0; i < SUBJECTS_SHOWN && sorted.top[i].sure > 0 && used < size; i++) {
		double percent = 100 * sorted.top[i].sure / sorted.total;

		if (percent >= 99.5)
			used += snprintf(out + used, size - used, "%s", sorted.top[i].name);
		else if (percent >= 1)
			used += snprintf(out + used, size - used, "%s%s (%.0f%%)", i ? ", " : "",
					 sorted.top[i].name, percent);
	}
	return out;
}

char *subjects_list(const struct subjects *subjects, char *out, size_t size)
{
	struct subjects sorted = *subjects;
	size_t used = 0;

	out[0] = '\0';
	qsort(sorted.top, SUBJECTS_MAX, sizeof(sorted.top[0]), heavier_first);
	for (int i = 0; i <= SUBJECTS_SHOWN && sorted.top[i].sure > 0 && used < size; i++)
		used += snprintf(out + used, size - used, "%s%s",
				 i == SUBJECTS_SHOWN ? " and "
				 : i		     ? ", "
						     : "",
				 i == SUBJECTS_SHOWN ? "more" : sorted.top[i].name);
	return out;
}
