/* The problems and notes that `doctor` reports. docs/doctor.md lists their codes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DOCTOR_TEXT_SIZE 1024
#define DOCTOR_PROBLEM true
#define DOCTOR_NOTE false

struct doctor_finding {
	const char *code;
	bool is_problem; /* or else only a note */
	char text[DOCTOR_TEXT_SIZE];
};

struct doctor_findings {
	struct doctor_finding *list; /* to be freed */
	size_t count;
};

__attribute__((format(printf, 4, 5))) void doctor_findings_add(struct doctor_findings *findings,
							       bool is_problem, const char *code,
							       const char *format, ...);
bool doctor_findings_have(const struct doctor_findings *findings, const char *code);
bool doctor_findings_have_problem(const struct doctor_findings *findings);
