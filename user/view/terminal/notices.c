#include "view/terminal/notices.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "record/container.h"
#include "record/names.h"

static const char *const unseen_causes[] = {
	[UNSEEN_NULL] = "its traffic cannot be read",
	[UNSEEN_TLS_UNREADABLE] = "its TLS library cannot be probed",
	[UNSEEN_TLS_OLDER] = "the TLS session began before hooklag did",
	[UNSEEN_IO_URING] = "it reads by io_uring",
	[UNSEEN_NOT_HTTP] = "the bytes are not HTTP",
	[UNSEEN_SPLICED] = "it splices the bytes without reading them",
	[UNSEEN_32_BIT] = "it is a 32-bit program",
	[UNSEEN_HTTP2_HEADERS] = "its HTTP/2 headers refer to earlier ones that were not seen",
	[UNSEEN_MULTIPLEXED] =
		"it cannot be read, and its requests overlap or stream, as in HTTP/2",
	[UNSEEN_NO_LISTENER] = "nothing listens on the port in the traced network namespace",
};
ARRAY_COVERS(unseen_causes, UNSEEN_REASON_COUNT);

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

char *notice_offset(char out[NOTICE_OFFSET_SIZE], int64_t offset_us)
{
	if (offset_us == NUMBER_NULL)
		snprintf(out, NOTICE_OFFSET_SIZE, "-");
	else
		snprintf(out, NOTICE_OFFSET_SIZE, "%s %s", TEXT_DURATION(llabs(offset_us)),
			 offset_us < 0 ? "slow" : "fast");
	return out;
}

static void format_clock(char out[NOTICE_SIZE], const struct clock_record *clock)
{
	if (clock->step_us != NUMBER_NULL)
		snprintf(out, NOTICE_SIZE, "clock stepped %s by %s; durations are not affected",
			 clock->step_us < 0 ? "back" : "forward",
			 TEXT_DURATION(llabs(clock->step_us)));
	else if (clock->offset_us != NUMBER_NULL)
		snprintf(out, NOTICE_SIZE, "clock %s: %s against %s",
			 clock_state_names[clock->state], NOTICE_OFFSET(clock->offset_us),
			 clock->offset_source);
	else
		snprintf(out, NOTICE_SIZE, "clock %s: its offset is not measured",
			 clock_state_names[clock->state]);
}

static void format_unseen(char out[NOTICE_SIZE], const struct unseen *unseen)
{
	char what[48] = "the traffic", label[CONTAINER_LABEL_SIZE];

	if (unseen->count > 0)
		snprintf(what, sizeof(what), "%" PRId64 " %s%s", unseen->count,
			 unseen->reason == UNSEEN_HTTP2_HEADERS ? "request" : "connection",
			 plural(unseen->count));
	/* A trace foresees this as it starts, and may yet time the requests. */
	bool is_foreseen = unseen->count == NUMBER_NULL && unseen->reason == UNSEEN_TLS_UNREADABLE;

	snprintf(out, NOTICE_SIZE, "cannot %s %s%s%s%s%s: %s%s", is_foreseen ? "read" : "see", what,
		 *unseen->process ? " of " : "", unseen->process,
		 *unseen->container.name ? " in " : "", container_label(&unseen->container, label),
		 unseen_causes[unseen->reason],
		 is_foreseen ? ", so requests can only be timed" : "");
}

static void format_connection(char out[NOTICE_SIZE], const struct connection_record *connection)
{
	char why[96] = "", label[CONTAINER_LABEL_SIZE];

	if (connection->gave_up)
		snprintf(why, sizeof(why), "; the %s gave up%s%s%s",
			 party_names[connection->gave_up], *connection->alert ? " (alert: " : "",
			 connection->alert, *connection->alert ? ")" : "");
	snprintf(out, NOTICE_SIZE, "%s: %" PRId64 " connection%s from %s%s%s%s",
		 connection_outcome_names[connection->outcome], connection->count,
		 plural(connection->count), *connection->peer ? connection->peer : "several peers",
		 *connection->container.name ? " to " : "",
		 container_label(&connection->container, label), why);
}

bool notice_format(char out[NOTICE_SIZE], const struct record *record)
{
	switch (record->type) {
	case RECORD_CONNECTION:
		format_connection(out, &record->connection);
		return true;
	case RECORD_CLOCK:
		format_clock(out, &record->clock);
		return true;
	case RECORD_LOSS:
		snprintf(out, NOTICE_SIZE, "lost %" PRId64 " event%s (%s)", record->loss.events,
			 plural(record->loss.events), record->loss.where);
		return true;
	case RECORD_UNSEEN:
		format_unseen(out, &record->unseen);
		return true;
	default:
		return false;
	}
}
