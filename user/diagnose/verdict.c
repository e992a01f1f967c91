#include "diagnose/verdict.h"

#include <stdio.h>

#include "base/array.h"

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = {"low", "medium", "high"};
	ARRAY_COVERS(names, CONFIDENCE_COUNT);

	return names[confidence];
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
