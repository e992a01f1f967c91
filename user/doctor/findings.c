#include "doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

void doctor_findings_add(struct doctor_findings *findings, bool is_problem, const char *code,
			 const char *format, ...)
{
	struct doctor_finding *finding = ARRAY_PUSH(findings->list, findings->count);
	va_list arguments;

	finding->code = code;
	finding->is_problem = is_problem;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	/* Replicas have the same findings. */
	for (struct doctor_finding *earlier = findings->list; earlier < finding; earlier++)
		if (!strcmp(earlier->code, code) && !strcmp(earlier->text, finding->text))
			findings->count--;
}

bool doctor_findings_have_problem(const struct doctor_findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->list[i].is_problem)
			return true;
	return false;
}

bool doctor_findings_have(const struct doctor_findings *findings, const char *code)
{
	for (size_t i = 0; i < findings->count; i++)
		if (!strcmp(findings->list[i].code, code))
			return true;
	return false;
}
