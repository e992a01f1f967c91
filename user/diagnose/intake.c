#include "diagnose/intake.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "diagnose/route.h"
#include "diagnose/tries.h"
#include "record/judge.h"
#include "record/names.h"

#define ATTEMPTS_MAX 80000 /* that a trace has the memory to link */
#define FOLLOWER_VISITS_MAX 2048
#define FOLLOWER_BUCKETS 8
#define COUNT_MAX INT64_C(1000000000)

void intake_init(struct intake *intake, enum scope scope)
{
	*intake = (struct intake){.events = events_new(ATTEMPTS_MAX), .awaited = awaited_new()};
	fleet_init(&intake->fleet);
	intake->fleet.scope = scope;
	replicas_init(&intake->replicas, 1);
}

void intake_init_follower(struct intake *intake, const struct intake *leader)
{
	*intake = (struct intake){.leader = leader};
	fleet_init(&intake->fleet);
	intake->fleet.scope = leader->fleet.scope;
	intake->fleet.history_size = FOLLOWER_BUCKETS;
	intake->fleet.max_offset = leader->fleet.max_offset;
	replicas_init(&intake->replicas, 1);
	intake->replicas.contrast.capacity = FOLLOWER_VISITS_MAX;
}

void intake_set_attempts_max(struct intake *intake, size_t attempts_max)
{
	events_free(intake->events);
	intake->events = events_new(attempts_max);
	replicas_init(&intake->replicas, attempts_max / ATTEMPTS_MAX);
}

void intake_clear(struct intake *intake)
{
	fleet_clear(&intake->fleet);
	replicas_clear(&intake->replicas);
	if (intake->leader)
		return;
	events_free(intake->events);
	awaited_free(intake->awaited);
}

/* One callback on its way in. */
struct arrival {
	struct fleet *fleet;
	const struct callback *callback;
	struct place edge, app; /* they differ where two hosts' records were joined */
	struct route *route;
	struct set causes; /* those that it already counts toward */
};

static struct tally *tally_at(const struct fleet *fleet, struct place place)
{
	return fleet->hosts[place.host]->tallies[place.channel];
}

static void note_symptom(struct arrival *arrival, struct place place, int64_t at,
			 struct timed_symptom timed, bool is_zoned)
{
	const struct callback *c = arrival->callback;
	const struct symptom_rule *rule = &catalogue_symptoms[timed.symptom];
	struct tally *tally = tally_at(arrival->fleet, place);
	const struct limit *limit = &tally->limits->of[timed.symptom];
	int64_t us = timed.us;
	/* Its channel's, its host's, and its replicas'. */
	struct occurrences *counted[2 + RECORD_HOPS_MAX] = {
		tally_count(tally, timed.symptom, at, 1),
		tally_count(host_whole(arrival->fleet->hosts[place.host]), timed.symptom, at, 1)};
	size_t count = 2 + route_charge(arrival->route, timed.symptom, us, counted + 2);
	enum sign sign = signs_of_callback(c, timed.symptom);
	char subject[SUBJECT_SIZE];

	subjects_name(c, rule->subject, subject);
	for (size_t i = 0; i < count; i++) {
		struct occurrences *seen = counted[i];

		occurrences_add_duration(seen, us);
		seen->usual_us += (double)limit->usual_us;
		seen->usual_p95_us = MAX(seen->usual_p95_us, limit->usual_p95_us);
		seen->repeats += set_has(&arrival->causes, rule->cause);
		seen->zoned += is_zoned;
		seen->signs[sign]++;
		subjects_add(&seen->subjects, subject, us ? (double)us : 1);
		if (timed.is_longest)
			endings_add(&seen->endings, c);
		if (rule->is_retried)
			deadlines_add_failure(&seen->endings.deadlines, c);
		if (rule->retry_explains)
			deadlines_add_lateness(&seen->endings.deadlines, c, us);
	}
	set_add(&arrival->causes, rule->cause);
}

/* The host whose doing the symptom is. */
static struct place place_of(const struct arrival *arrival, enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	int segment = rule->is_kind ? (int)rule->kind_of : (int)symptom;

	if (rule->is_stall)
		return arrival->app;
	if (segment < SEGMENT_COUNT)
		return arrival->callback->segments_behind >> segment & 1 ? arrival->app
									 : arrival->edge;
	return rule->cause == CAUSE_NOT_ACKED || rule->cause == CAUSE_ASYNC_BACKLOG ||
			       rule->cause == CAUSE_VISIBLE_LATE
		       ? arrival->app
		       : arrival->edge;
}

static void note_counted(struct arrival *arrival, enum symptom symptom, bool with_ending)
{
	note_symptom(arrival, place_of(arrival, symptom), arrival->callback->arrived_at,
		     (struct timed_symptom){symptom, 0, with_ending}, false);
}

static void count_at(struct fleet *fleet, struct place place, const struct callback *c, bool event)
{
	struct host *host = fleet->hosts[place.host];

	tally_add_callback(host->tallies[place.channel], c, event);
	tally_add_callback(host_whole(host), c, event);
	host->recognised += judge_is_recognised(c);
}

static bool is_passed_on(const struct callback *c)
{
	const struct hop *last = tries_last(c);

	return c->segment_us[SEGMENT_REMOTE] != NUMBER_NULL &&
	       !(last && last->on_host[0] && last->role == ROLE_APP);
}

static void count_callback(struct intake *intake, struct arrival *arrival)
{
	struct fleet *fleet = &intake->fleet;
	const struct callback *c = arrival->callback;
	const struct hop *last = tries_last(c);
	struct host *host = fleet->hosts[arrival->edge.host];
	bool event = ids_narrowest(c) != ID_KIND_COUNT || judge_sent_at(c) != NUMBER_NULL;

	count_at(fleet, arrival->edge, c, event);
	if (last && last->on_host[0] && strcmp(last->on_host, host->name) != 0 &&
	    fleet_find_host(fleet, last->on_host)) {
		arrival->app = fleet_place(fleet, c);
		count_at(fleet, arrival->app, c, event);
		fleet->hosts[arrival->app.host]->behind++;
	}
	host->passed_on += arrival->app.host != arrival->edge.host || is_passed_on(c);
	host->browsed += c->method[0] && !judge_is_recognised(c) && !judge_is_post(c);
	host->untimed += c->total_us == NUMBER_NULL;
	host->ambiguous += c->link == LINK_AMBIGUOUS;
	host->unchecked += judge_is_unchecked(c);
	addresses_add_request(&host->addresses, c->peer, judge_is_recognised(c));
	if (!event)
		return;
	host->undone += c->handled_at == NUMBER_NULL && c->received_at != NUMBER_NULL &&
			c->replied_at != NUMBER_NULL && judge_is_acked(c);
	if (intake->awaited)
		awaited_add(intake->awaited, c, tally_at(fleet, arrival->edge));
}

static void note_failover(struct host *host, const struct arrival *arrival)
{
	const struct callback *c = arrival->callback;
	char subject[SUBJECT_SIZE];

	if (c->segment_us[SEGMENT_FAILOVER] <= 0 ||
	    set_has(&arrival->causes, CAUSE_UPSTREAM_FAILING))
		return;
	host->failovers.count++;
	host->failovers.signs[signs_of_callback(c, (enum symptom)SEGMENT_FAILOVER)]++;
	subjects_name(c, SUBJECT_UPSTREAM, subject);
	subjects_add(&host->failovers.subjects, subject, 1);
}

static size_t follow_attempt(const struct intake *leader, struct fleet *fleet,
			     const struct events_attempt *attempt,
			     struct events_repeat repeats[EVENTS_KIN_MAX])
{
	if (attempt->late != SYMPTOM_NONE && events_was_retry(leader->events)) {
		tally_at(fleet, attempt->place)->symptoms[attempt->late]->excused++;
		host_whole(fleet->hosts[attempt->place.host])->symptoms[attempt->late]->excused++;
	}
	for (size_t i = 0; i < leader->links.repeats; i++)
		repeats[i] = (struct events_repeat){attempt->at, attempt->place};
	return leader->links.repeats;
}

static void link_attempt(struct intake *intake, struct arrival *arrival,
			 const struct events_attempt *attempt)
{
	struct events_repeat repeats[EVENTS_KIN_MAX];
	size_t count = intake->leader
			       ? follow_attempt(intake->leader, arrival->fleet, attempt, repeats)
			       : events_add(intake->events, arrival->fleet, attempt, repeats);

	intake->links.repeats = count;
	for (size_t i = 0; i < count; i++) {
		/* Each is another callback, so none has counted toward the cause yet. */
		arrival->causes = (struct set){0};
		note_symptom(arrival, repeats[i].place, repeats[i].at,
			     (struct timed_symptom){.symptom = SYMPTOM_DUPLICATE}, false);
	}
}

static void add_callback(struct intake *intake, struct host *host, const struct callback *c,
			 bool is_linked)
{
	struct fleet *fleet = &intake->fleet;
	struct place place = fleet_place(fleet, c);
	struct route route;
	struct arrival arrival = {
		.fleet = fleet, .callback = c, .edge = place, .app = place, .route = &route};
	bool is_overdue = deadlines_of(c) == DEADLINE_PASSED;
	struct events_attempt attempt = {
		.key = intake->leader ? (struct event_key){0} : events_key(intake->events, c),
		.at = c->arrived_at,
		.place = place,
		.late = SYMPTOM_NONE,
		.is_acked = judge_is_acked(c) && !is_overdue,
		.is_passed_on = is_passed_on(c),
		.has_failover = c->segment_us[SEGMENT_FAILOVER] != NUMBER_NULL};
	enum sender_time sender_time =
		clock_evidence_add_callback(&host->clock, c, &fleet->max_offset);
	struct symptoms found;

	count_callback(intake, &arrival);
	route_begin(&route, &intake->replicas, fleet, host->name, c);
	symptoms_find(c, tally_at(fleet, place)->limits, &found);
	deadlines_add(&host->deadlines, c);
	host->hung += endings_is_hung(c);
	host->slow += found.is_slow;
	host->failed += judge_is_failure(c) || is_overdue;
	for (size_t i = 0; i < found.count; i++) {
		enum symptom symptom = found.timed[i].symptom;
		const struct symptom_rule *rule = &catalogue_symptoms[symptom];
		bool is_zoned =
			rule->cause == CAUSE_PROVIDER_LATE && sender_time == SENDER_TIME_ZONED;

		note_symptom(&arrival, place_of(&arrival, symptom), c->arrived_at, found.timed[i],
			     is_zoned);
		if (rule->retry_explains && !is_zoned && attempt.late == SYMPTOM_NONE)
			attempt.late = symptom;
	}
	note_failover(host, &arrival);
	if (sender_time == SENDER_TIME_EARLY)
		note_counted(&arrival, SYMPTOM_EARLY, false);
	attempt.failure = found.failure;
	if (found.failure != SYMPTOM_NONE) {
		note_counted(&arrival, found.failure, !found.is_slow);
		attempt.failed_at = place_of(&arrival, found.failure);
	}
	route_end(&route, &host->channels.list[place.channel]);
	intake->links.is_judged = true;
	intake->links.place = place;
	intake->links.has_symptom = found.count || found.failure != SYMPTOM_NONE;
	if (is_linked)
		link_attempt(intake, &arrival, &attempt);
}

static void add_other_request(struct host *host, const struct callback *c)
{
	char path[SUBJECT_SIZE];

	host->others++;
	host->latest_other_at = MAX(host->latest_other_at, c->arrived_at);
	addresses_add_request(&host->addresses, c->peer, false);
	if (!sorter_looks_like_callback(c))
		return;
	host->lookalikes.count++;
	host->lookalikes_failed += judge_is_failure(c);
	subjects_name(c, SUBJECT_PATH, path);
	subjects_add(&host->lookalikes.subjects, path, 1);
}

static void link_mark(struct intake *intake, const struct mark *mark, bool done)
{
	struct awaited_callback before;

	if (!awaited_fold(intake->awaited, mark, &before) || (!done && mark->name != MARK_VISIBLE))
		return;
	intake->links.waited = (struct timed_symptom){
		.symptom = done ? SYMPTOM_DONE_LATE : SYMPTOM_VISIBLE_LATE,
		.us = lags_between_us(done ? before.replied_at : before.handled_at, mark->at)};
	intake->links.tally = before.context;
	intake->links.arrived_at = before.arrived_at;
}

/* The host's tally for the channel that `tally` counts on `source`, or NULL if it has none. */
static struct tally *same_tally(const struct host *host, const struct host *source,
				const struct tally *tally)
{
	for (size_t i = 0; i < source->channels.count; i++) {
		if (source->tallies[i] != tally)
			continue;

		size_t place = channels_find(&host->channels, &source->channels.list[i]);

		return place < host->channels.count ? host->tallies[place] : NULL;
	}
	return NULL;
}

static void add_mark(struct intake *intake, struct host *host, const struct mark *mark)
{
	const struct intake *linker = intake->leader ?: intake;
	const struct intake_links *links = &linker->links;
	bool done = mark->name == MARK_HANDLED && mark->by != HANDLED_BY_RESPONSE;

	host->undone -= done && host->undone > 0;
	if (intake->awaited)
		link_mark(intake, mark, done);

	struct timed_symptom waited = links->waited;

	if (waited.symptom == SYMPTOM_NONE ||
	    waited.us < links->tally->limits->of[waited.symptom].limit_us)
		return;

	struct tally *tallies[] = {
		host_whole(host),
		same_tally(host, linker->fleet.hosts[linker->fleet.latest_host], links->tally)};

	for (size_t i = 0; i < ARRAY_SIZE(tallies) && tallies[i]; i++)
		occurrences_add_duration(
			tally_count(tallies[i], waited.symptom, links->arrived_at, 1), waited.us);
}

static int64_t bounded_count(int64_t count, int64_t when_null)
{
	return count == NUMBER_NULL ? when_null : MIN(MAX(count, 0), COUNT_MAX);
}

static void note_handshake(struct host *host, const struct connection_record *connection,
			   int64_t count)
{
	const char *alert = connection->alert;
	char text[SUBJECT_SIZE];

	if (!connection->gave_up)
		return;
	snprintf(text, sizeof(text), "the %s gave up with %s%s", party_names[connection->gave_up],
		 !*alert		      ? "no alert"
		 : strcmp(alert, "encrypted") ? "the alert "
					      : "an alert that is ",
		 alert);
	subjects_add(&host->handshakes, text, (double)count);
	host->alerts += *alert ? count : 0;
}

/* Requests that a trace left out. They came after the last record that could have counted them. */
static void add_left_out(struct host *host, int64_t count, int64_t at)
{
	host->others_left_out += bounded_count(count, 0);
	if (count > 0 && host->left_out_counted_at)
		host->latest_other_at = MAX(host->latest_other_at, host->left_out_counted_at + 1);
	if (at < INT64_MAX)
		host->left_out_counted_at = MAX(host->left_out_counted_at, at);
}

static void add_connection(struct intake *intake, struct host *host, const struct record *record)
{
	const struct connection_record *connection = &record->connection;
	int64_t count = bounded_count(connection->count, 1);
	char address[SUBJECT_SIZE];

	add_left_out(host, connection->other_requests, connection->at);
	if (connection->peer_sent_others == TRUTH_TRUE)
		addresses_add_request(&host->addresses, connection->peer, false);
	if (connection->outcome == CONNECTION_NULL)
		return;
	subjects_name_peer(connection->peer, address);
	addresses_add_failures(&host->addresses, connection->peer, connection->outcome, count);
	note_handshake(host, connection, count);
	for (int i = 0; i < SYMPTOM_COUNT; i++) {
		if (catalogue_symptoms[i].connection != connection->outcome)
			continue;

		struct occurrences *counted[] = {
			tally_count(host_whole(host), i, connection->at, count),
			route_connections(&intake->replicas, &intake->fleet, record, i, count)};

		for (size_t k = 0; k < ARRAY_SIZE(counted) && counted[k]; k++) {
			counted[k]->signs[signs_of_connection(connection)] += count;
			subjects_add(&counted[k]->subjects, address, (double)count);
		}
	}
}

/* A purge deletes what was recorded in full, so it says nothing of how well the trace kept up. */
static void add_loss(struct host *host, const struct record *record)
{
	if (judge_is_purge(record)) {
		host->purges++;
		return;
	}
	host->lost += bounded_count(record->loss.events, 1);
	host->lost_others += bounded_count(judge_lost_others(&record->loss), 0);
}

void intake_add(struct intake *intake, const struct record *record)
{
	intake_add_within(intake, record, intake->fleet.scope);
}

void intake_add_apart(struct intake *intake, const struct record *record)
{
	struct host *host = fleet_find_host(&intake->fleet, record->host);

	if (host && host_admit(host, SCOPE_ALL, &record->callback))
		add_callback(intake, host, &record->callback, false);
}

void intake_add_within(struct intake *intake, const struct record *record, enum scope scope)
{
	struct fleet *fleet = &intake->fleet;
	struct host *host = fleet_find_host(fleet, record->host);

	intake->links = (struct intake_links){.waited.symptom = SYMPTOM_NONE};
	if (!host) {
		fleet->left_out++;
		return;
	}
	switch (record->type) {
	case RECORD_CALLBACK:
		if (host_admit(host, scope, &record->callback))
			add_callback(intake, host, &record->callback, true);
		else
			add_other_request(host, &record->callback);
		break;
	case RECORD_CONNECTION:
		add_connection(intake, host, record);
		break;
	case RECORD_CLOCK:
		add_left_out(host, record->clock.other_requests, record->clock.at);
		clock_evidence_add_record(&host->clock, &record->clock, &fleet->max_offset);
		break;
	case RECORD_MARK:
		add_mark(intake, host, &record->mark);
		break;
	case RECORD_LOSS:
		add_loss(host, record);
		break;
	case RECORD_UNSEEN:
		host->unseen[record->unseen.reason] += bounded_count(record->unseen.count, 0);
		if (record->unseen.reason == UNSEEN_NO_LISTENER) {
			if (record->unseen.at > host->gone_at)
				host->gone_at = record->unseen.at;
		} else if (record->unseen.count == NUMBER_NULL) {
			set_add(&host->unreadable, record->unseen.reason);
		}
		break;
	case RECORD_SUMMARY:
		host->lost_by_summary += bounded_count(record->summary.lost_events, 0);
		host->unseen_by_summary += bounded_count(record->summary.unseen_connections, 0);
		break;
	default:
		break;
	}
}
