#include "diagnose/absence.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "diagnose/wording.h"

/* The whole fleet's counts. A callback that two hosts saw is in them once. */
struct sums {
	struct occurrences all;
	int64_t timed, slow, failed, hung, unchecked, others, lookalikes;
	int64_t lost, unseen, opaque, purges;
	int64_t unjudged;  /* of the unseen: requests that were timed, beside readable callbacks */
	int64_t strangers; /* of the unseen: they spoke no HTTP, and so were no callbacks */
	int64_t headless;  /* of the unseen: requests, and not connections */
	int64_t lull; /* requests read in a window, which may be too short to hold a callback */
	int64_t connections, suspect_connections; /* that failed */
	bool is_unreadable;
	bool had_no_listener;
	const struct host *gone; /* one on which nothing came after that, or NULL */
};

static bool is_unreadable(const struct fleet *fleet, enum unseen_reason reason)
{
	for (size_t i = 0; i < fleet->host_count; i++)
		if (set_has(&fleet->hosts[i]->unreadable, reason))
			return true;
	return false;
}

static void describe_blindness(const struct fleet *fleet, const struct sums *sums,
			       struct finding *finding)
{
	static const char *const reasons[] = {
		[UNSEEN_NULL] = "could not be read",
		[UNSEEN_TLS_UNREADABLE] = "used a TLS library that hooklag cannot read",
		[UNSEEN_TLS_OLDER] = "had {its|their} TLS set up before tracing began",
		[UNSEEN_IO_URING] = "{was|were} read through io_uring",
		[UNSEEN_NOT_HTTP] = "carried something other than HTTP",
		[UNSEEN_SPLICED] = "{was|were} spliced on without being read",
		[UNSEEN_32_BIT] = "{was|were} served by a 32-bit program",
		[UNSEEN_HTTP2_HEADERS] = "had HTTP/2 headers that could not be decoded",
		[UNSEEN_MULTIPLEXED] = "could not be read, and carried several requests at once",
		[UNSEEN_NO_LISTENER] = "found nothing listening",
	};
	ARRAY_COVERS(reasons, UNSEEN_REASON_COUNT);
	int64_t explained = 0;

	for (int reason = UNSEEN_REASON_COUNT - 1; reason >= UNSEEN_NULL; reason--) {
		int64_t count = reason ? 0 : sums->unseen - explained;

		for (size_t i = 0; reason && i < fleet->host_count; i++)
			count += fleet->hosts[i]->unseen[reason];
		explained += count;
		if (count)
			wording_add(finding->evidence, "%s %s.",
				    TEXT_COUNT(count, reason == UNSEEN_HTTP2_HEADERS
							      ? "request"
							      : "connection"),
				    TEXT_AGREE(count, reasons[reason]));
		else if (is_unreadable(fleet, reason))
			wording_add(finding->evidence, "Any connections to the port %s.",
				    TEXT_AGREE(0, reasons[reason]));
	}
	if (sums->lost)
		wording_add_for(finding->evidence, sums->lost,
				"%" PRId64 " event{s} {was|were} lost.", sums->lost);
	if (sums->purges)
		wording_add(finding->evidence, "Some callbacks of this period were purged.");
}

static void describe_departure(const struct conclusion *conclusion, const struct host *host,
			       struct finding *finding)
{
	wording_add(
		finding->evidence,
		"The server on %s stopped listening at %s, and nothing is known of later callbacks.",
		host->name, TIMESTAMP_PLAIN(host->gone_at, conclusion->fleet->zone));
	finding->next[0] = '\0';
	wording_add(
		finding->next,
		"If its container was replaced, trace the new one. Otherwise start the server.");
	if (!conclusion->verdict->finding_count)
		wording_add(conclusion->verdict->meaning,
			    "the traced server went away, and no request was seen after that");
}

static struct sums add_up(const struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	struct sums sums = {.timed = conclusion->verdict->callbacks};

	for (int reason = 0; reason < UNSEEN_REASON_COUNT; reason++)
		sums.is_unreadable |= is_unreadable(fleet, reason);
	for (size_t i = 0; i < fleet->host_count; i++) {
		const struct host *host = fleet->hosts[i];

		if (host_tier(host) != TIER_BEHIND)
			occurrences_merge(&sums.all, host_all(host));
		if (host_has_stayed_gone(host))
			sums.gone = host;
		sums.had_no_listener |= host->gone_at != 0;
		sums.timed -= host->untimed;
		sums.slow += host->slow;
		sums.hung += host->hung;
		sums.failed += host->failed;
		sums.unchecked += host->unchecked;
		sums.others += host_others(host);
		sums.lull += host->of_trace ? host_others(host) : 0;
		sums.lookalikes += host->lookalikes_failed;
		sums.lost += host_lost(host);
		sums.purges += host->purges;
		sums.unseen += host_unseen(host);
		sums.opaque += host->opaque;
		sums.unjudged += host->opaque_others;
		sums.headless += host->unseen[UNSEEN_HTTP2_HEADERS];
		sums.strangers += host->unseen[UNSEEN_NOT_HTTP];
		for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
			int64_t count = host_seen(host, symptom)->count;

			if (!catalogue_symptoms[symptom].connection)
				continue;
			sums.connections += count;
			sums.suspect_connections +=
				prevalence_are_strangers(host, symptom) ? 0 : count;
		}
	}
	return sums;
}

/* "2 callbacks failed; 3 connections could not be read;", or nothing. */
static void name_exceptions(const struct conclusion *conclusion, const struct sums *sums,
			    char text[DIAGNOSIS_TEXT_SIZE])
{
	const struct fleet *fleet = conclusion->fleet;
	const struct {
		int64_t count;
		const char *noun, *rest;
	} exceptions[] = {
		{sums->failed, fleet_noun(fleet), "failed"},
		{sums->hung, "callback", "had long been waiting for an answer when tracing ended"},
		{sums->lookalikes, "unrecognised POST", "to a callback's kind of path failed"},
		{sums->suspect_connections, "connection", "failed"},
		{sums->unseen - sums->strangers - sums->headless - sums->unjudged, "connection",
		 "could not be read"},
		{sums->unjudged, "request", "could not be read"},
		{sums->headless, "HTTP/2 request", "could not be read"},
		{sums->unchecked, "answer", "could not be checked"},
		{sums->lost, "event", "went missing while tracing"},
		{fleet->left_out, "record", "had to be left out"},
	};

	text[0] = '\0';
	if (sums->opaque)
		wording_add_for(
			text, sums->opaque,
			"%" PRId64
			" request{s} {was|were} timed from encrypted records, so paths and statuses are unknown;",
			sums->opaque);
	if (fleet->scope == SCOPE_UNRECOGNISED && !conclusion_is_opaque(conclusion))
		wording_add(text, "no callback was recognised;");
	for (size_t i = 0; i < ARRAY_SIZE(exceptions); i++)
		if (exceptions[i].count > 0)
			wording_add(text, "%s %s;",
				    TEXT_COUNT(exceptions[i].count, exceptions[i].noun),
				    exceptions[i].rest);
	if (sums->is_unreadable && !sums->opaque)
		wording_add(text, "a server on the port could not be read;");
	if (sums->had_no_listener)
		wording_add(text, "for a time, nothing listened on the port;");
}

static void describe_health(const struct conclusion *conclusion, const struct sums *sums,
			    struct finding *finding)
{
	const struct fleet *fleet = conclusion->fleet;
	const char *limit = fleet->baseline_callbacks >= BASELINE_SAMPLES_MIN
				    ? "well above its baseline"
				    : "over 250ms";
	char *meaning = conclusion->verdict->meaning;

	name_exceptions(conclusion, sums, meaning);
	if (meaning[0]) {
		wording_add(finding->evidence, "%c%.*s.", toupper((unsigned char)meaning[0]),
			    (int)strlen(meaning) - 2, meaning + 1);
		wording_add(meaning, "apart from that, no fault was common enough to name");
		finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
	}
	if (finding->callbacks == 1)
		wording_add(finding->evidence, "1 %s took %s.", fleet_noun(fleet),
			    TEXT_DURATION(sums->all.max_us));
	else
		wording_add(finding->evidence, "%s took %s on average and %s at worst.",
			    WORDING_JUDGED(fleet, finding->callbacks),
			    TEXT_DURATION(occurrences_mean_us(&sums->all, sums->all.count)),
			    TEXT_DURATION(sums->all.max_us));
	if (sums->slow)
		wording_add(finding->evidence,
			    "%" PRId64 " had a segment %s, too few for a finding.", sums->slow,
			    limit);
	else
		wording_add(finding->evidence, "No segment was %s.", limit);
	if (conclusion_is_opaque(conclusion)) {
		finding_cap_confidence(finding, CONFIDENCE_LOW);
		wording_add(finding->evidence,
			    "A callback that is refused at once looks the same.");
		finding->next[0] = '\0';
		wording_add(
			finding->next,
			"Check the callbacks' statuses in the server's access log, or trace a proxy that ends TLS in front of it.");
	}
	finding_weigh_samples(finding, 20, 60);
	finding_weigh_gaps(finding, sums->lost + sums->unseen - sums->strangers,
			   finding->callbacks + sums->others);
}

static void describe_silence(const struct fleet *fleet, const struct sums *sums,
			     struct finding *finding)
{
	if (!fleet->host_count) {
		finding->confidence = CONFIDENCE_LOW;
		wording_add(
			finding->evidence,
			"There is no record of any kind, so hooklag may not have been tracing then.");
	} else if (sums->others) {
		finding->confidence = CONFIDENCE_MEDIUM;
		wording_add_for(
			finding->evidence, sums->others,
			"%" PRId64
			" request{s} came, and {it was not|none was} recognised as a callback.",
			sums->others);
	} else {
		wording_add(finding->evidence,
			    "No request was recorded, and nothing was lost or unreadable.");
	}
}

static void describe_purge(struct conclusion *conclusion, struct finding *finding)
{
	wording_add(conclusion->verdict->meaning, "records of this period were purged");
	wording_add(
		finding->evidence,
		"No callback is left in these files, but a purge has deleted records of this period.");
	finding->next[0] = '\0';
	wording_add(finding->next,
		    "Give a later period with --since, or a copy from before the purge.");
}

void absence_find(struct conclusion *conclusion)
{
	const struct fleet *fleet = conclusion->fleet;
	int64_t callbacks = conclusion->verdict->callbacks;
	struct sums sums = add_up(conclusion);
	bool reported = false;
	bool blind =
		sums.gone ||
		(sums.timed
			 ? sums.unseen - sums.strangers - sums.unjudged > sums.timed + sums.others
			 : callbacks || sums.lost || sums.unseen > sums.lull || sums.is_unreadable);

	for (int symptom = 0; symptom < SYMPTOM_COUNT; symptom++)
		reported |= set_has(&conclusion->reported, symptom);
	if (!blind &&
	    (callbacks ? conclusion->verdict->finding_count > 0 : reported && sums.connections))
		return;

	struct finding finding = finding_new(blind || (!callbacks && sums.purges) ? CAUSE_CANNOT_SEE
					     : callbacks			  ? CAUSE_HEALTHY
							 : CAUSE_NO_TRAFFIC);

	if (fleet->host_count == 1)
		memcpy(finding.host, fleet->hosts[0]->name, sizeof(finding.host));
	finding.callbacks = callbacks;
	finding_set_period(&finding, sums.all.first_at, sums.all.last_at);
	if (blind) {
		wording_add(finding.evidence, "%s could be timed.",
			    WORDING_JUDGED(fleet, sums.timed));
		describe_blindness(fleet, &sums, &finding);
		if (sums.gone)
			describe_departure(conclusion, sums.gone, &finding);
	} else if (callbacks) {
		describe_health(conclusion, &sums, &finding);
	} else if (sums.purges) {
		describe_purge(conclusion, &finding);
	} else {
		describe_silence(fleet, &sums, &finding);
	}
	conclusion_rank(conclusion, &finding, -1);
}
