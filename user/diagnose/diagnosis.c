/* Takes records in. A callback that is on time costs some comparisons and two hashes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/time.h"
#include "diagnose/state.h"
#include "record/awaited.h"
#include "record/judge.h"

#define COUNT_MAX INT64_C(1000000000)

struct diagnosis *diagnosis_new(void)
{
	struct diagnosis *diagnosis = calloc(1, sizeof(*diagnosis));

	if (!diagnosis)
		return NULL;
	diagnosis->max_offset_us = JUDGE_MAX_OFFSET_US;
	diagnosis->baseline_callbacks = NUMBER_NULL;
	for (int i = 0; i < SYMPTOM_COUNT; i++)
		diagnosis->limits[i] = (struct limit){.limit_us = symptom_rules[i].limit_us,
						      .share = FINDING_SHARE};
	diagnosis->events = event_memory_new();
	diagnosis->awaited = awaited_new();
	if (diagnosis->events)
		return diagnosis;
	diagnosis_free(diagnosis);
	return NULL;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	if (!diagnosis)
		return;
	for (size_t i = 0; i < diagnosis->host_count; i++)
		free(diagnosis->hosts[i]);
	free(diagnosis->events);
	awaited_free(diagnosis->awaited);
	free(diagnosis);
}

void diagnosis_set_max_offset(struct diagnosis *diagnosis, int64_t max_offset_us)
{
	diagnosis->max_offset_us = max_offset_us;
	diagnosis->max_offset_given = true;
}

size_t diagnosis_host_count(const struct diagnosis *diagnosis)
{
	return diagnosis->host_count;
}

static struct host *find_host(struct diagnosis *diagnosis, const char *name)
{
	for (size_t i = 0, at = diagnosis->latest_host; i < diagnosis->host_count; i++) {
		if (!strcmp(diagnosis->hosts[at]->name, name)) {
			diagnosis->latest_host = at;
			return diagnosis->hosts[at];
		}
		at = (at + 1) % diagnosis->host_count;
	}

	struct host *host = diagnosis->host_count < HOSTS_MAX ? calloc(1, sizeof(*host)) : NULL;

	if (host) {
		snprintf(host->name, sizeof(host->name), "%s", name);
		diagnosis->latest_host = diagnosis->host_count;
		diagnosis->hosts[diagnosis->host_count++] = host;
	}
	return host;
}

static struct tally *count_symptom(struct host *host, enum symptom symptom, int64_t at,
				   int64_t count)
{
	struct tally *tally = &host->tallies[symptom];

	tally->count += count;
	tally_note_time(tally, at);
	history_bucket(&host->history, at)->symptoms[symptom] += count;
	return tally;
}

/* `causes` has a bit for each cause that this callback already counts toward. */
static void note_symptom(struct host *host, const struct callback *c, enum symptom symptom,
			 int64_t duration_us, uint32_t *causes)
{
	const struct symptom_rule *rule = &symptom_rules[symptom];
	struct tally *tally = count_symptom(host, symptom, c->arrived_at, 1);
	char subject[SUBJECT_SIZE];

	tally_add_duration(tally, duration_us);
	tally->repeats += *causes >> rule->cause & 1;
	*causes |= 1U << rule->cause;
	symptoms_subject(c, rule->subject, subject);
	subjects_add(&tally->subjects, subject, duration_us ? (double)duration_us : 1);
}

/* The part that grew most, which with no baseline is the largest. */
static enum symptom handler_kind(const struct diagnosis *diagnosis, const struct callback *c)
{
	enum symptom kind = SYMPTOM_UNSPLIT;
	int64_t most_us = 0;

	for (int part = 0; part < HANDLER_PART_COUNT; part++) {
		int64_t grown_us =
			elapsed_us(diagnosis->usual_handler_us[part], c->handler_us[part]);

		if (grown_us > most_us) {
			most_us = grown_us;
			kind = SYMPTOM_CPU + part;
		}
	}
	return kind;
}

static void count_callback(const struct diagnosis *diagnosis, struct host *host,
			   const struct callback *c)
{
	struct bucket *bucket = history_bucket(&host->history, c->arrived_at);
	bool event = c->event_id[0] || judge_sent_at(c) != NUMBER_NULL;

	host->all.count++;
	bucket->callbacks++;
	host->events += event;
	bucket->events += event;
	tally_note_time(&host->all, c->arrived_at);
	if (c->total_us == NUMBER_NULL)
		host->untimed++;
	else
		tally_add_duration(&host->all, c->total_us);
	host->ambiguous += c->link == LINK_AMBIGUOUS;
	if (!event)
		return;
	host->undone += c->handled_at == NUMBER_NULL && c->received_at != NUMBER_NULL &&
			c->replied_at != NUMBER_NULL && judge_is_acked(c);
	awaited_add(diagnosis->awaited, c, NULL);
}

static void note_context(struct host *host, const struct callback *c, uint32_t causes,
			 bool slow_handler)
{
	char subject[SUBJECT_SIZE];

	if (slow_handler || causes >> CAUSE_APP_QUEUE & 1) {
		symptoms_subject(c, SUBJECT_PATH, subject);
		subjects_add(&host->busy_paths, subject, (double)c->segment_us[SEGMENT_HANDLER]);
	}
	if (c->segment_us[SEGMENT_FAILOVER] > 0 && !(causes >> CAUSE_UPSTREAM_FAILING & 1)) {
		host->failovers.count++;
		symptoms_subject(c, SUBJECT_UPSTREAM, subject);
		subjects_add(&host->failovers.subjects, subject, 1);
	}
}

static void add_callback(struct diagnosis *diagnosis, struct host *host, const struct callback *c)
{
	struct attempt attempt = {.key = event_memory_key(diagnosis, c),
				  .host = diagnosis->latest_host,
				  .late = SYMPTOM_NONE};
	enum sender_time sender_time = clock_evidence_add_callback(diagnosis, &host->clock, c);
	int64_t us[SYMPTOM_MEASURED_COUNT];
	bool slow = false, slow_handler = false;
	uint32_t causes = 0;

	count_callback(diagnosis, host, c);
	symptoms_measure(c, us);
	for (int i = 0; i < SYMPTOM_MEASURED_COUNT; i++) {
		if (us[i] < diagnosis->limits[i].limit_us)
			continue;

		bool unjoined = i == SEGMENT_REMOTE && c->link == LINK_AMBIGUOUS;

		note_symptom(host, c, unjoined ? SYMPTOM_UNJOINED : i, us[i], &causes);
		slow |= i < SEGMENT_COUNT;
		if (i == SEGMENT_HANDLER) {
			slow_handler = true;
			note_symptom(host, c, handler_kind(diagnosis, c), us[i], &causes);
		} else if (symptom_rules[i].cause != CAUSE_PROVIDER_LATE) {
			continue;
		} else if (sender_time == SENDER_TIME_ZONED) {
			host->tallies[i].zoned++;
		} else if (i != SYMPTOM_SENT_LATE && attempt.late == SYMPTOM_NONE) {
			attempt.late = i;
		}
	}
	note_context(host, c, causes, slow_handler);
	if (sender_time == SENDER_TIME_EARLY)
		note_symptom(host, c, SYMPTOM_EARLY, 0, &causes);
	attempt.failure = symptoms_failure(c, slow);
	if (attempt.failure != SYMPTOM_NONE)
		note_symptom(host, c, attempt.failure, 0, &causes);
	if (event_memory_add(diagnosis, c, &attempt))
		note_symptom(host, c, SYMPTOM_DUPLICATE, 0, &causes);
}

static void add_mark(struct diagnosis *diagnosis, struct host *host, const struct mark *mark)
{
	struct awaited_callback before;
	bool done = mark->name == MARK_HANDLED && mark->by != HANDLED_BY_RESPONSE;
	enum symptom symptom = done ? SYMPTOM_DONE_LATE : SYMPTOM_VISIBLE_LATE;

	host->undone -= done && host->undone > 0;
	if (!awaited_fold(diagnosis->awaited, mark, &before))
		return;
	if (!done && mark->name != MARK_VISIBLE)
		return;

	int64_t late_us = elapsed_us(done ? before.replied_at : before.handled_at, mark->at);

	if (late_us >= diagnosis->limits[symptom].limit_us)
		tally_add_duration(count_symptom(host, symptom, before.arrived_at, 1), late_us);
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
	static const enum symptom symptoms[] = {
		[CONNECTION_TLS_FAILED] = SYMPTOM_TLS_FAILED,
		[CONNECTION_FIREWALL_DROP] = SYMPTOM_DROPPED,
		[CONNECTION_BACKLOG_OVERFLOW] = SYMPTOM_OVERFLOW,
	};
	int64_t count = bounded_count(connection->count, 1);
	char address[SUBJECT_SIZE];

	if (connection->outcome == CONNECTION_NULL)
		return;

	enum symptom symptom = symptoms[connection->outcome];

	symptoms_peer_address(connection->peer, address);
	subjects_add(&count_symptom(host, symptom, connection->at, count)->subjects, address,
		     (double)count);
	if (symptom != SYMPTOM_OVERFLOW)
		note_stray(&host->strays[symptom == SYMPTOM_DROPPED], address, count);
}

void diagnosis_add(void *context, const struct record *record)
{
	struct diagnosis *diagnosis = context;
	struct host *host = find_host(diagnosis, record->host);

	if (!host) {
		diagnosis->left_out++;
		return;
	}
	switch (record->type) {
	case RECORD_CALLBACK:
		add_callback(diagnosis, host, &record->callback);
		break;
	case RECORD_CONNECTION:
		add_connection(host, &record->connection);
		break;
	case RECORD_CLOCK:
		clock_evidence_add_record(diagnosis, &host->clock, &record->clock);
		break;
	case RECORD_MARK:
		add_mark(diagnosis, host, &record->mark);
		break;
	case RECORD_LOSS:
		host->lost += bounded_count(record->loss.events, 1);
		break;
	case RECORD_UNSEEN:
		host->unseen[record->unseen.reason] += bounded_count(record->unseen.count, 0);
		if (record->unseen.count == NUMBER_NULL)
			host->unreadable |= 1U << record->unseen.reason;
		break;
	default:
		host->lost_by_summary += bounded_count(record->summary.lost_events, 0);
		host->unseen_by_summary += bounded_count(record->summary.unseen_connections, 0);
	}
}

int64_t host_unseen(const struct host *host)
{
	int64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(host->unseen); i++)
		count += host->unseen[i];
	return MAX(count, host->unseen_by_summary);
}
