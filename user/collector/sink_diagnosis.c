/* Diagnoses the records as they come, for the verdict at the end of the trace. */
#include <stdio.h>

#include "base/memory.h"
#include "collector/sink.h"

static void *open_diagnosis(const struct sink_setup *setup)
{
	struct diagnosis *diagnosis = memory_checked(diagnosis_new());

	diagnosis_set_max_offset(diagnosis, setup->settings->max_offset_us);
	return diagnosis;
}

static void conclude(void *diagnosis, struct sink_ending *ending)
{
	struct summary *summary = &ending->summary.summary;

	diagnosis_conclude(diagnosis, &ending->verdict);
	snprintf(summary->verdict, sizeof(summary->verdict), "%s",
		 cause_name(ending->verdict.findings[0].cause));
}

static void close_diagnosis(void *diagnosis)
{
	diagnosis_free(diagnosis);
}

const struct sink sink_diagnosis = {
	.open = open_diagnosis,
	.add = diagnosis_add,
	.conclude = conclude,
	.close = close_diagnosis,
};
