#include "diagnose/blame.h"

#include <sys/param.h>

#include "diagnose/clocks.h"
#include "diagnose/prevalence.h"

/* A slow handler is a finding even where no one kind of slowness is common enough. */
static void choose_handler_kind(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	int largest = SYMPTOM_CPU;

	for (int kind = 0; kind < SYMPTOM_COUNT; kind++)
		if (catalogue_is_handler_kind(kind) &&
		    host->symptoms[kind].sum_us > host->symptoms[largest].sum_us)
			largest = kind;
	causes[largest] = catalogue_symptoms[largest].cause;
}

/* A resent SYN shows as a slow `tcp` or `connect`, so that time goes to whatever dropped SYNs. */
static void explain_resent_syns(const struct host *host, enum cause causes[SYMPTOM_COUNT])
{
	bool overflowed = host->symptoms[SYMPTOM_OVERFLOW].count;
	bool app_queued = causes[SEGMENT_APP_BACKLOG] || causes[SEGMENT_CONNECT];
	enum cause overflow =
		causes[SEGMENT_EDGE_BACKLOG] && !app_queued ? CAUSE_EDGE_STALLED : CAUSE_APP_QUEUE;

	if (causes[SYMPTOM_OVERFLOW])
		causes[SYMPTOM_OVERFLOW] = overflow;
	if (causes[SEGMENT_CONNECT] && (overflowed || causes[SEGMENT_APP_BACKLOG]))
		causes[SEGMENT_CONNECT] = CAUSE_APP_QUEUE;
	if (causes[SEGMENT_TCP] && overflowed)
		causes[SEGMENT_TCP] = overflow;
	else if (causes[SEGMENT_TCP] && host->symptoms[SYMPTOM_DROPPED].count)
		causes[SEGMENT_TCP] = CAUSE_FIREWALL_DROP;
}

/* The provider is blamed only for lateness that nothing on our side accounts for. */
static void explain_lateness(const struct fleet *fleet, const struct host *host,
			     enum cause causes[SYMPTOM_COUNT])
{
	const struct occurrences *arrived = &host->symptoms[SYMPTOM_ARRIVED_LATE];
	struct clock_opinion clock, zone;

	clocks_judge_offset(fleet, host, &clock);
	clocks_judge_zone(host, &zone);
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		const struct occurrences *seen = &host->symptoms[i];
		int64_t explained = seen->excused + (zone.cause ? seen->zoned : 0);

		if (causes[i] == CAUSE_PROVIDER_LATE && explained &&
		    (double)(seen->count - explained) <
			    MAX(FINDING_SHARE * (double)host->events, 2))
			causes[i] = CAUSE_HEALTHY;
	}
	if (causes[SYMPTOM_ARRIVED_LATE] && clock.cause && clock.offset_us > 0 &&
	    arrived->sum_us / (double)arrived->count - (double)clock.offset_us <
		    (double)fleet->limits[SYMPTOM_ARRIVED_LATE].limit_us)
		causes[SYMPTOM_ARRIVED_LATE] = CAUSE_HEALTHY;
	/* A failed connection has no event id to link its retry by, so the counts decide. */
	for (int late = 0; late < SYMPTOM_COUNT; late++)
		for (int failure = 0; failure < SYMPTOM_COUNT; failure++)
			if (causes[late] == CAUSE_PROVIDER_LATE &&
			    catalogue_symptoms[late].retry_explains &&
			    catalogue_symptoms[failure].connection && causes[failure] &&
			    host->symptoms[failure].count * 2 >= host->symptoms[late].count)
				causes[late] = causes[failure];
}

void blame_assign(const struct fleet *fleet, const struct host *host,
		  enum cause causes[SYMPTOM_COUNT])
{
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		causes[i] = prevalence_judge(fleet, host, i).found ? catalogue_symptoms[i].cause
								   : CAUSE_HEALTHY;
	if (prevalence_judge(fleet, host, (enum symptom)SEGMENT_HANDLER).found)
		choose_handler_kind(host, causes);
	explain_resent_syns(host, causes);
	explain_lateness(fleet, host, causes);
}
