#include "diagnose/verdict.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = {"low", "medium", "high"};
	ARRAY_COVERS(names, CONFIDENCE_COUNT);

	return names[confidence];
}

const struct finding *verdict_find(const struct verdict *verdict, enum cause cause)
{
	for (size_t i = 0; i < verdict->finding_count; i++)
		if (verdict->findings[i].cause == cause)
			return &verdict->findings[i];
	return NULL;
}

void verdict_lead_with(struct verdict *verdict, const struct finding *finding)
{
	struct finding *findings = verdict->findings;
	const struct finding *same = verdict_find(verdict, finding->cause);
	size_t kept = 0;

	for (size_t i = 0; i < verdict->finding_count && kept + 1 < DIAGNOSIS_FINDINGS_MAX; i++)
		if (&findings[i] != same && cause_is_fault(findings[i].cause))
			findings[kept++] = findings[i];
	memmove(findings + 1, findings, kept * sizeof(*findings));
	findings[0] = *finding;
	verdict->finding_count = kept + 1;
	snprintf(verdict->meaning, sizeof(verdict->meaning), "%s", finding->meaning);
}

const char *finding_place(const struct finding *finding, char out[FINDING_PLACE_SIZE])
{
	char label[CONTAINER_LABEL_SIZE];

	container_label(&finding->container, label);
	snprintf(out, FINDING_PLACE_SIZE, "%s%s%s", label, *label && *finding->host ? " on " : "",
		 finding->host);
	return out;
}

char *verdict_add_warning(struct verdict *verdict)
{
	if (verdict->warning_count < DIAGNOSIS_WARNINGS_MAX)
		verdict->warning_count++;
	return verdict->warnings[verdict->warning_count - 1];
}
