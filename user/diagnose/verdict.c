#include "diagnose/verdict.h"

#include "base/array.h"

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = {"low", "medium", "high"};
	ARRAY_COVERS(names, CONFIDENCE_COUNT);

	return names[confidence];
}

char *verdict_add_warning(struct verdict *verdict)
{
	if (verdict->warning_count < DIAGNOSIS_WARNINGS_MAX)
		verdict->warning_count++;
	return verdict->warnings[verdict->warning_count - 1];
}
