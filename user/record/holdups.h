/* What an app waited for during a callback, as every output names it. */
#pragma once

#include "record/record.h"

enum holdup {
	HOLDUP_DOWNSTREAM,
	HOLDUP_CHILD,
	HOLDUP_HELD,
	HOLDUP_PAUSED,
	HOLDUP_THROTTLED,
	HOLDUP_COUNT
};

/* Each is the name of its field, without the _ms. */
extern const char *const holdup_names[];

/* NUMBER_NULL where the callback had none. */
int64_t holdups_us(const struct callback *callback, enum holdup holdup);

/* How a call was tied to the callback. A record that does not say had only certain ones. */
enum evidence holdups_evidence(const struct callback *callback);

/*
 * Whom it waited for, or "" where that is unknown: "PostgreSQL (postgres) at 10.0.0.7:5432", a
 * child's name, a path, or what paused the app. It may hold a sender's text. Returns `out`.
 */
#define HOLDUP_TEXT_SIZE (RECORD_PATH_SIZE + 128)
char *holdups_name(const struct callback *callback, enum holdup holdup, char out[HOLDUP_TEXT_SIZE]);

/* The same in a clause, with its time: "waited 600ms for the child process convert". */
char *holdups_describe(const struct callback *callback, enum holdup holdup,
		       char out[HOLDUP_TEXT_SIZE]);

/* "PostgreSQL (postgres)", or as much of that as is known. Returns `out`. */
#define HOLDUP_SERVICE_SIZE 48
char *holdups_name_service(const struct callback *callback, char out[HOLDUP_SERVICE_SIZE]);
char *holdups_title_service(enum service service, const char *process,
			    char out[HOLDUP_SERVICE_SIZE]);
