#include "diagnose/intake.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "record/judge.h"

#define COUNT_MAX INT64_C(1000000000)

void intake_init(struct intake *intake)
{
	*intake = (struct intake){.events = events_new(), .awaited = awaited_new()};
	fleet_init(&intake->fleet);
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (i < SEGMENT_COUNT || catalogue_symptoms[i].measure)
			intake->measured[intake->measured_count++] = i;
}

void intake_clear(struct intake *intake)
{
	fleet_clear(&intake->fleet);
	events_free(intake->events);
	awaited_free(intake->awaited);
}

static struct occurrences *count_symptom(struct host *host, enum symptom symptom, int64_t at,
					 int64_t count)
{
	struct occurrences *seen = &host->symptoms[symptom];

	seen->count += count;
	occurrences_note_time(seen, at);
	history_bucket(&host->history, at)->symptoms[symptom] += count;
	return seen;
}

/* `causes` holds each cause that this callback already counts toward. */
static void note_symptom(struct host *host, const struct callback *c, enum symptom symptom,
			 int64_t duration_us, struct set *causes)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	struct occurrences *seen = count_symptom(host, symptom, c->arrived_at, 1);
	char subject[SUBJECT_SIZE];

	occurrences_add_duration(seen, duration_us);
	seen->repeats += set_has(causes, rule->cause);
	set_add(causes, rule->cause);
	subjects_name(c, rule->subject, subject);
	subjects_add(&seen->subjects, subject, duration_us ? (double)duration_us : 1);
}

/* Goes by the part of the handler's time that grew most; with no baseline, that is the largest. */
static enum symptom handler_kind(const struct fleet *fleet, const struct callback *c)
{
	enum symptom kind = SYMPTOM_UNSPLIT;
	int64_t most_us = 0;

	for (int part = 0; part < HANDLER_PART_COUNT; part++) {
		int64_t grown_us =
			lags_between_us(fleet->usual_handler_us[part], c->handler_us[part]);

		if (grown_us > most_us) {
			most_us = grown_us;
			kind = catalogue_handler_kinds[part];
		}
	}
	return kind;
}

static void count_callback(struct intake *intake, struct host *host, const struct callback *c)
{
	struct history_bucket *bucket = history_bucket(&host->history, c->arrived_at);
	bool event = c->event_id[0] || judge_sent_at(c) != NUMBER_NULL;

	host->all.count++;
	bucket->callbacks++;
	host->events += event;
	bucket->events += event;
	occurrences_note_time(&host->all, c->arrived_at);
	if (c->total_us == NUMBER_NULL)
		host->untimed++;
	else
		occurrences_add_duration(&host->all, c->total_us);
	host->ambiguous += c->link == LINK_AMBIGUOUS;
	if (!event)
		return;
	host->undone += c->handled_at == NUMBER_NULL && c->received_at != NUMBER_NULL &&
			c->replied_at != NUMBER_NULL && judge_is_acked(c);
	awaited_add(intake->awaited, c, NULL);
}

/* Keeps what is no symptom itself, for the evidence of a queue and the warning about failovers. */
static void note_context(struct host *host, const struct callback *c, const struct set *causes,
			 bool slow_handler)
{
	char subject[SUBJECT_SIZE];

	if (slow_handler || set_has(causes, CAUSE_APP_QUEUE)) {
		subjects_name(c, SUBJECT_PATH, subject);
		subjects_add(&host->busy_paths, subject, (double)c->segment_us[SEGMENT_HANDLER]);
	}
	if (c->segment_us[SEGMENT_FAILOVER] > 0 && !set_has(causes, CAUSE_UPSTREAM_FAILING)) {
		host->failovers.count++;
		subjects_name(c, SUBJECT_UPSTREAM, subject);
		subjects_add(&host->failovers.subjects, subject, 1);
	}
}

static void add_callback(struct intake *intake, struct host *host, const struct callback *c)
{
	struct fleet *fleet = &intake->fleet;
	struct events_attempt attempt = {.key = events_key(intake->events, c),
					 .host = fleet->latest_host,
					 .late = SYMPTOM_NONE};
	enum sender_time sender_time =
		clock_evidence_add_callback(&host->clock, c, &fleet->max_offset);
	bool slow = false, slow_handler = false;
	struct set causes = {0};

	count_callback(intake, host, c);
	for (size_t at = 0; at < intake->measured_count; at++) {
		int i = intake->measured[at];
		int64_t us = catalogue_measure(c, i);

		if (us < fleet->limits[i].limit_us)
			continue;

		bool unjoined = i == SEGMENT_REMOTE && c->link == LINK_AMBIGUOUS;

		note_symptom(host, c, unjoined ? SYMPTOM_UNJOINED : i, us, &causes);
		slow |= i < SEGMENT_COUNT;
		if (i == SEGMENT_HANDLER) {
			slow_handler = true;
			note_symptom(host, c, handler_kind(fleet, c), us, &causes);
		} else if (catalogue_symptoms[i].cause != CAUSE_PROVIDER_LATE) {
			continue;
		} else if (sender_time == SENDER_TIME_ZONED) {
			host->symptoms[i].zoned++;
		} else if (catalogue_symptoms[i].retry_explains && attempt.late == SYMPTOM_NONE) {
			attempt.late = i;
		}
	}
	note_context(host, c, &causes, slow_handler);
	if (sender_time == SENDER_TIME_EARLY)
		note_symptom(host, c, SYMPTOM_EARLY, 0, &causes);
	attempt.failure = catalogue_failure(c, slow);
	if (attempt.failure != SYMPTOM_NONE)
		note_symptom(host, c, attempt.failure, 0, &causes);
	if (events_add(intake->events, fleet, c, &attempt))
		note_symptom(host, c, SYMPTOM_DUPLICATE, 0, &causes);
}

static void add_mark(struct intake *intake, struct host *host, const struct mark *mark)
{
	struct awaited_callback before;
	bool done = mark->name == MARK_HANDLED && mark->by != HANDLED_BY_RESPONSE;
	enum symptom symptom = done ? SYMPTOM_DONE_LATE : SYMPTOM_VISIBLE_LATE;

	host->undone -= done && host->undone > 0;
	if (!awaited_fold(intake->awaited, mark, &before))
		return;
	if (!done && mark->name != MARK_VISIBLE)
		return;

	int64_t late_us = lags_between_us(done ? before.replied_at : before.handled_at, mark->at);

	if (late_us >= intake->fleet.limits[symptom].limit_us)
		occurrences_add_duration(count_symptom(host, symptom, before.arrived_at, 1),
					 late_us);
}

static int64_t bounded_count(int64_t count, int64_t when_null)
{
	return count == NUMBER_NULL ? when_null : MIN(MAX(count, 0), COUNT_MAX);
}

static void note_stray(struct strays *strays, const char *address, int64_t count)
{
	uint8_t *failures = &strays->failures[XXH3_64bits(address, strlen(address)) % STRAY_SLOTS];

	if (!*address || !count || *failures > STRAY_FAILURES_MAX)
		return;
	strays->addresses -= *failures > 0;
	strays->connections -= *failures;
	*failures = MIN(*failures + count, STRAY_FAILURES_MAX + 1);
	if (*failures > STRAY_FAILURES_MAX)
		return;
	strays->addresses++;
	strays->connections += *failures;
}

static void add_connection(struct host *host, const struct connection_record *connection)
{
	int64_t count = bounded_count(connection->count, 1);
	char address[SUBJECT_SIZE];

	if (connection->outcome == CONNECTION_NULL)
		return;
	subjects_name_peer(connection->peer, address);
	note_stray(&host->strays[connection->outcome], address, count);
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		if (catalogue_symptoms[i].connection == connection->outcome)
			subjects_add(&count_symptom(host, i, connection->at, count)->subjects,
				     address, (double)count);
}

void intake_add(struct intake *intake, const struct record *record)
{
	struct fleet *fleet = &intake->fleet;
	struct host *host = fleet_find_host(fleet, record->host);

	if (!host) {
		fleet->left_out++;
		return;
	}
	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(intake, host, &record->callback);
		break;
	case RECORD_CONNECTION:
		add_connection(host, &record->connection);
		break;
	case RECORD_CLOCK:
		clock_evidence_add_record(&host->clock, &record->clock, &fleet->max_offset);
		break;
	case RECORD_MARK:
		add_mark(intake, host, &record->mark);
		break;
	case RECORD_LOSS:
		host->lost += bounded_count(record->loss.events, 1);
		break;
	case RECORD_UNSEEN:
		host->unseen[record->unseen.reason] += bounded_count(record->unseen.count, 0);
		if (record->unseen.count == NUMBER_NULL)
			set_add(&host->unreadable, record->unseen.reason);
		break;
	case RECORD_SUMMARY:
		host->lost_by_summary += bounded_count(record->summary.lost_events, 0);
		host->unseen_by_summary += bounded_count(record->summary.unseen_connections, 0);
		break;
	default:
		break;
	}
}
