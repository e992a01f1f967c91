/* The paths, addresses and answers that a finding names beside a symptom. */
#pragma once

#include <stddef.h>

#include "record/record.h"

enum subject_kind {
	SUBJECT_PATH,
	SUBJECT_PEER,
	SUBJECT_PROVIDER,
	SUBJECT_UPSTREAM,
	SUBJECT_HOLDER,
	SUBJECT_DOWNSTREAM,
	SUBJECT_ANSWER,
	SUBJECT_ACK,
	SUBJECT_CHILD,
	SUBJECT_KIND_COUNT
};

#define SUBJECT_SIZE 120

/* The callback's subject of that kind, which may be empty. */
void subjects_name(const struct callback *callback, enum subject_kind kind, char out[SUBJECT_SIZE]);
/* A peer without its port. */
void subjects_name_peer(const char *peer, char out[SUBJECT_SIZE]);
/* The words that lead into a list of such subjects: "The workers were held by". */
const char *subjects_opening(enum subject_kind kind);

/* The heaviest few of a stream of names (Space-Saving). `sure` is a lower bound on the weight. */
#define SUBJECTS_MAX 6
struct subjects {
	struct subject {
		char name[SUBJECT_SIZE];
		double weight, sure;
	} top[SUBJECTS_MAX];
	double total;
};

/* An empty name counts toward the total, so that the shares are of everything. */
void subjects_add(struct subjects *subjects, const char *name, double weight);
void subjects_merge(struct subjects *into, const struct subjects *from);
/* The heaviest name, which is empty if there is none. */
const char *subjects_heaviest(const struct subjects *subjects);
/* The name with over two thirds of the weight, which is empty if there is none. */
const char *subjects_majority(const struct subjects *subjects);
bool subjects_have(const struct subjects *subjects, const char *name);
/* "/export (80%), /pay (20%)". */
char *subjects_format(const struct subjects *subjects, char *out, size_t size);
/* "/export, /pay and more". */
char *subjects_list(const struct subjects *subjects, char *out, size_t size);
