#include "doctor/hangs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "discover/lasting.h"
#include "record/names.h"
#include "record/open.h"

#define GROUPS_MAX 8
/* Two looks that are closer than this could both find a healthy request. */
#define LOOKS_APART_US (200 * MS_US)

/* The requests that processes of one name hold. */
struct group {
	const struct unanswered *oldest, *with_wait;
	size_t count, doubtful, inferred, left;
};

static void confirm_after(struct unanswered_look *look, const struct survey *survey,
			  int64_t wait_us)
{
	wait_us -= time_now_us(CLOCK_MONOTONIC) - look->at_mono_us;
	if (wait_us > 0)
		usleep(wait_us);
	lasting_confirm(look, survey, 0);
}

void doctor_hangs_confirm(struct unanswered_look *look, const struct survey *survey)
{
	if (look->count || look->query_count)
		confirm_after(look, survey, LOOKS_APART_US);
	if (lasting_overdue(look) < look->count)
		confirm_after(look, survey, OPEN_OVERDUE_US - look->list[look->count - 1].age_us);
	look->count = lasting_overdue(look);
}

const char *doctor_hangs_evidence(enum evidence evidence)
{
	return evidence ? evidence_names[evidence] : "possible";
}

const char *doctor_hangs_wait_verb(const struct unanswered *request)
{
	static const char *const verbs[] = {[EVIDENCE_NULL] = "may wait",
					    [EVIDENCE_CERTAIN] = "waits",
					    [EVIDENCE_INFERRED] = "seems to wait"};
	ARRAY_COVERS(verbs, EVIDENCE_COUNT);

	return verbs[request->wait_evidence];
}

/* The higher, the better a request shows what its process waits for. 0 if it does not. */
static int wait_rank(const struct unanswered *request)
{
	if (!request || (request->peer == SIZE_MAX && !request->awaits_lock))
		return 0;
	return request->wait_evidence == EVIDENCE_CERTAIN ? 3 : request->wait_evidence ? 2 : 1;
}

static bool is_alike(const struct unanswered *a, const struct unanswered *b)
{
	return a->is_passed_on == b->is_passed_on && !strcmp(a->process, b->process) &&
	       (!a->is_passed_on || a->peer == b->peer);
}

/* Where some of the requests are established, only those are counted and described. */
static struct group gather(const struct unanswered_look *look, const struct unanswered *first)
{
	const struct unanswered *end = look->list + look->count;
	struct group group = {0};
	bool is_established = false;

	for (const struct unanswered *each = look->list; each < end; each++)
		is_established |= is_alike(each, first) && each->evidence;
	for (const struct unanswered *each = look->list; each < end; each++) {
		if (!is_alike(each, first))
			continue;
		if (is_established && !each->evidence) {
			group.doubtful++;
			continue;
		}
		group.oldest = group.oldest ?: each;
		group.count++;
		group.inferred += each->evidence == EVIDENCE_INFERRED;
		group.left += each->sender_has_left;
		if (wait_rank(each) > wait_rank(group.with_wait))
			group.with_wait = each;
	}
	return group;
}

static size_t count_calls(const struct unanswered_look *look, const struct unanswered *request)
{
	size_t count = 0;

	for (size_t i = 0; i < look->count; i++)
		count += is_alike(&look->list[i], request) && look->list[i].peer == request->peer;
	for (size_t i = 0; i < look->query_count; i++)
		count += !strcmp(look->queries[i].process, request->process) &&
			 look->queries[i].peer == request->peer;
	return count;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static const char *advice_for(enum service service)
{
	switch (service) {
	case SERVICE_POSTGRESQL:
		return "there, run SELECT pid, pg_blocking_pids(pid), wait_event, query FROM pg_stat_activity";
	case SERVICE_MYSQL:
		return "there, run SHOW PROCESSLIST";
	default:
		return "find out why that server does not answer";
	}
}

static void put_requests(FILE *out, const struct unanswered_look *look, const struct group *group)
{
	const struct unanswered *oldest = group->oldest;
	char peer[AWAITED_TEXT_SIZE] = "another host";
	const char *verb = !oldest->evidence ? "may have"
			   : group->inferred ? "seems to have"
					     : "has";

	if (oldest->is_passed_on && oldest->peer != SIZE_MAX)
		unanswered_name_peer(peer, &look->peers[oldest->peer]);
	if (oldest->is_passed_on)
		fprintf(out, "%s %s passed %zu request%s to %s and had no answer", oldest->process,
			verb, group->count, plural(group->count), peer);
	else
		fprintf(out, "%s %s read %zu request%s and not answered %s", oldest->process, verb,
			group->count, plural(group->count), group->count == 1 ? "it" : "them");
	fprintf(out, ", %sfor %s", group->count > 1 ? "the oldest " : "",
		TEXT_DURATION(oldest->age_us));
	if (group->doubtful)
		fprintf(out, "; it may hold %zu more", group->doubtful);
	if (group->left)
		fprintf(out, "; for %zu, the sender has given up", group->left);
}

static void put_cause(FILE *out, const struct unanswered_look *look, const struct group *group)
{
	const struct unanswered *request = group->with_wait;
	char peer[AWAITED_TEXT_SIZE];

	if (!group->oldest->evidence)
		fputs("; a stalled upload, a WebSocket or a quiet stream can look the same", out);
	else if (!request || group->oldest->is_passed_on)
		fputs("; a long poll would look the same", out);
	if (group->oldest->is_passed_on) {
		fputs("; run hooklag doctor on that host", out);
		return;
	}
	if (request && request->awaits_lock) {
		fprintf(out, "; it %s for a lock on a file; lslocks names the file and its holder",
			doctor_hangs_wait_verb(request));
	} else if (request) {
		size_t calls = count_calls(look, request);

		fprintf(out, "; it %s for %s on %zu connection%s; %s",
			doctor_hangs_wait_verb(request),
			unanswered_name_peer(peer, &look->peers[request->peer]), calls,
			plural(calls), advice_for(look->peers[request->peer].service));
	} else if (group->oldest->evidence) {
		fprintf(out,
			"; no server was found that it waits for; take a thread dump of pid %d",
			group->oldest->pid);
	}
	fputs("; hooklag trace shows the path and the wait of each new request", out);
}

static void judge_group(const struct unanswered_look *look, const struct unanswered *first,
			struct doctor_findings *findings)
{
	struct group group = gather(look, first);
	char text[DOCTOR_TEXT_SIZE] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (!out || !group.oldest)
		memory_exhausted();
	put_requests(out, look, &group);
	put_cause(out, look, &group);
	fclose(out);
	doctor_findings_add(findings, group.oldest->evidence,
			    group.oldest->evidence ? "unanswered" : "maybe_unanswered", "%s", text);
}

/* Notes the queries to one peer, unless a request has been found to wait for that peer. */
static void judge_queries(const struct unanswered_look *look, size_t peer,
			  struct doctor_findings *findings)
{
	const struct stray_query *oldest = NULL;
	char name[AWAITED_TEXT_SIZE];
	size_t count = 0;

	for (size_t i = 0; i < look->count; i++)
		if (look->list[i].peer == peer)
			return;
	for (size_t i = 0; i < look->query_count; i++) {
		const struct stray_query *each = &look->queries[i];

		if (each->peer != peer)
			continue;
		count++;
		oldest = !oldest || each->age_us > oldest->age_us ? each : oldest;
	}
	if (oldest)
		doctor_findings_add(
			findings, DOCTOR_NOTE, "query_unanswered",
			"%s has waited %s for %s, on %zu connection%s; that may be for a background job, or for requests that cannot be told apart; %s",
			oldest->process, TEXT_DURATION(oldest->age_us),
			unanswered_name_peer(name, &look->peers[peer]), count, plural(count),
			advice_for(look->peers[peer].service));
}

void doctor_hangs_judge(const struct unanswered_look *look, struct doctor_findings *findings)
{
	const struct unanswered *firsts[GROUPS_MAX];
	size_t count = 0;

	/* The established ones come first, so that the limit cannot hide a problem behind notes. */
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < look->count && count < GROUPS_MAX; i++) {
			size_t known = 0;

			while (known < count && !is_alike(firsts[known], &look->list[i]))
				known++;
			if (known == count && (pass || look->list[i].evidence))
				firsts[count++] = &look->list[i];
		}
	}
	for (size_t i = 0; i < count; i++)
		judge_group(look, firsts[i], findings);
	for (size_t i = 0; i < look->peer_count; i++)
		judge_queries(look, i, findings);
}
