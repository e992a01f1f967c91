#include "diagnose/diagnosis.h"

#include <stdlib.h>

#include "base/memory.h"
#include "diagnose/clocks.h"
#include "diagnose/findings.h"
#include "diagnose/intake.h"

struct diagnosis {
	struct intake intake;
};

struct diagnosis *diagnosis_new(void)
{
	struct diagnosis *diagnosis = memory_checked(malloc(sizeof(*diagnosis)));

	intake_init(&diagnosis->intake, SCOPE_ALL);
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	if (diagnosis)
		intake_clear(&diagnosis->intake);
	free(diagnosis);
}

void diagnosis_set_max_offset(struct diagnosis *diagnosis, int64_t max_offset_us)
{
	diagnosis->intake.fleet.max_offset = (struct max_offset){max_offset_us, .given = true};
}

void diagnosis_set_attempts_max(struct diagnosis *diagnosis, size_t attempts_max)
{
	intake_set_attempts_max(&diagnosis->intake, attempts_max);
}

void diagnosis_expect_no_late_ends(struct diagnosis *diagnosis)
{
	awaited_free(diagnosis->intake.awaited);
	diagnosis->intake.awaited = NULL;
}

void diagnosis_set_baseline(struct diagnosis *diagnosis, const struct baseline *baseline)
{
	baseline_set_limits(baseline, &diagnosis->intake.fleet);
}

void diagnosis_set_scope(struct diagnosis *diagnosis, enum scope scope)
{
	diagnosis->intake.fleet.scope = scope;
}

void diagnosis_set_zone(struct diagnosis *diagnosis, const struct zone *zone)
{
	diagnosis->intake.fleet.zone = zone;
}

void diagnosis_add(void *context, const struct record *record)
{
	struct diagnosis *diagnosis = context;

	intake_add(&diagnosis->intake, record);
}

void diagnosis_conclude(const struct diagnosis *diagnosis, struct verdict *verdict)
{
	findings_conclude(&diagnosis->intake.fleet, &diagnosis->intake.replicas, verdict);
}

const struct intake *diagnosis_intake(const struct diagnosis *diagnosis)
{
	return &diagnosis->intake;
}

size_t diagnosis_host_count(const struct diagnosis *diagnosis)
{
	return diagnosis->intake.fleet.host_count;
}

void diagnosis_host_clock(const struct diagnosis *diagnosis, size_t index, struct host_clock *clock)
{
	struct fleet *fleet = fleet_sorted(&diagnosis->intake.fleet);

	clocks_describe(fleet, fleet->hosts[index], clock);
	free(fleet);
}

size_t diagnosis_clock_findings(const struct diagnosis *diagnosis, size_t index,
				struct finding found[HOST_CLOCK_FINDINGS_MAX])
{
	struct fleet *fleet = fleet_sorted(&diagnosis->intake.fleet);
	size_t count = findings_of_clock(fleet, fleet->hosts[index], found, NULL);

	free(fleet);
	return count;
}

bool diagnosis_is_repeat(const struct diagnosis *diagnosis, const struct callback *callback)
{
	return events_was_acked(diagnosis->intake.events, callback);
}
