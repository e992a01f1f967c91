/* Finds, from /proc and sock_diag alone, who serves the target's ports. It attaches nothing. */
#pragma once

#include "discover/surveyed.h"
#include "discover/target.h"

/*
 * Returns 0, or -errno with one line of cause and remedy: -ECONNREFUSED if nothing listens. A
 * target with `any_netns` needs no listener, since later ones count.
 */
int survey_run(const struct target *target, struct survey *survey, char *error, size_t error_size);
/* The same, and it reads where the proxies are told to pass requests. */
int survey_run_with_configs(const struct target *target, struct survey *survey, char *error,
			    size_t error_size);
void survey_free(struct survey *survey);

/* 1 if every port of the target has a listener, else 0; or -errno. It looks at no process. */
int survey_is_listening(const struct target *target);

/* Whether the port's servers are proxies that are connected to no app at this moment. */
bool survey_lacks_app(const struct survey *survey);

/* Whether no earlier listener of the survey is in the same network namespace as this one. */
bool survey_is_first_in_namespace(const struct survey *survey, size_t listener);
