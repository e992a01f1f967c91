#include "diagnose/running.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/conclusion.h"
#include "diagnose/overdue.h"
#include "diagnose/window.h"
#include "diagnose/wording.h"

#define WINDOW_STEP_US (30 * SECOND_US)
/* How long a finding must lead before it is told. Looks are not exactly half a second apart. */
#define SURE_WAIT_US (900 * MS_US)
#define DOUBTFUL_WAIT_US (2900 * MS_US)
#define RIVAL_WAIT_US (5 * SECOND_US)
#define ABSENCE_WAIT_US (10 * SECOND_US)
/* How long a fault must stay away to be over. That doubles each time that it soon comes back. */
#define CALM_MIN_US (20 * SECOND_US)
#define CALM_MAX_US (320 * SECOND_US)
#define RELAPSE_US (5 * MINUTE_US)
/* With no callback to show that it is over, it must stay away for at least this long. */
#define SILENT_CALM_US MINUTE_US
#define STALE_US (5 * SECOND_US)

enum window_role {
	WINDOW_JUDGED, /* the last 30 to 60 s */
	WINDOW_NEXT,   /* takes its place, every WINDOW_STEP_US */
	WINDOW_CALM,   /* the time since the fault that is told last showed; else NULL */
	WINDOW_COUNT
};

/* What a change of verdict is a change of. */
struct gist {
	enum cause cause;
	char peer[SUBJECT_SIZE];
	char container[CONTAINER_LABEL_SIZE];
};

struct running {
	const struct intake *trace;
	struct carried carried;
	struct window *windows[WINDOW_COUNT];
	int64_t at, now_mono_us, started_mono_us; /* the first two are of the latest look */

	const struct open_callbacks *open; /* these two are valid only during a look */
	const struct earlier_requests *earlier;
	struct verdict found; /* at the latest look */
	struct set hung;      /* the causes that overdue callbacks showed then */
	enum cause rival;     /* that would be told if it lasted; CAUSE_HEALTHY for none */
	int64_t rival_mono_us;

	struct verdict told;
	struct gist gist;
	char meaning[DIAGNOSIS_TEXT_SIZE]; /* of `told`, before its age is added */
	int64_t from_at, changed_at;
	bool is_new;
	int64_t seen_mono_us;		    /* when the fault that is told last grew, or hung */
	int64_t hung_at;		    /* when it last hung */
	int64_t calm_us;		    /* that it takes to end it */
	struct set named;		    /* the causes that were told since all was well */
	int64_t ended_mono_us[CAUSE_COUNT]; /* 0 for one that never has */
};

static void restart(struct running *running, enum window_role role)
{
	window_free(running->windows[role]);
	running->windows[role] =
		window_new(running->trace, &running->carried, running->at, running->now_mono_us);
}

static void drop(struct running *running, enum window_role role)
{
	window_free(running->windows[role]);
	running->windows[role] = NULL;
}

static void promote(struct running *running, enum window_role role)
{
	window_free(running->windows[WINDOW_JUDGED]);
	running->windows[WINDOW_JUDGED] = running->windows[role];
	running->windows[role] = NULL;
	restart(running, WINDOW_NEXT);
}

static int64_t age_us(const struct running *running, enum window_role role)
{
	return running->now_mono_us - running->windows[role]->from_mono_us;
}

void running_follow(struct running *running, const struct diagnosis *trace)
{
	running->trace = diagnosis_intake(trace);
	carried_clear(&running->carried);
	for (int role = 0; role < WINDOW_COUNT; role++)
		if (running->windows[role] ? !window_follow(running->windows[role], running->trace)
					   : role != WINDOW_CALM)
			restart(running, role);
}

struct running *running_new(const struct diagnosis *trace, int64_t at, int64_t now_mono_us)
{
	struct running *running = memory_checked(calloc(1, sizeof(*running)));
	struct finding *finding = running->told.findings;

	running->at = running->from_at = running->changed_at = at;
	running->now_mono_us = running->started_mono_us = now_mono_us;
	running_follow(running, trace);
	*finding = finding_new(CAUSE_NO_TRAFFIC);
	finding->meaning = "too little has been seen for a verdict";
	finding->confidence = CONFIDENCE_LOW;
	finding->next[0] = '\0';
	running->told.finding_count = 1;
	running->told.scope = running->trace->fleet.scope;
	running->gist.cause = finding->cause;
	wording_add(running->meaning, "%s", finding->meaning);
	return running;
}

void running_free(struct running *running)
{
	if (!running)
		return;
	for (int role = 0; role < WINDOW_COUNT; role++)
		window_free(running->windows[role]);
	carried_clear(&running->carried);
	free(running);
}

void running_add(struct running *running, const struct record *record)
{
	bool is_judged = record->type == RECORD_CALLBACK && window_judges(running->trace, record);

	for (int role = 0; role < WINDOW_COUNT; role++)
		if (running->windows[role])
			window_add(running->windows[role], record, is_judged);
	if (is_judged && running->trace->links.is_judged)
		carried_take(&running->carried, running->trace, record,
			     running->now_mono_us - running->started_mono_us, running->now_mono_us);
}

static void judge(struct running *running)
{
	window_conclude(running->windows[WINDOW_JUDGED], true, &running->found);
	running->hung = overdue_judge(running->trace, running->open, &running->found);
	if (overdue_judge_earlier(running->earlier, &running->found))
		set_add(&running->hung, CAUSE_OVERDUE);
}

/* Brings the figures up to date, with this finding of `found` first. */
static void refresh(struct running *running, const struct finding *finding)
{
	const struct finding *before = running->told.findings;

	if (finding->last_at > before->last_at || finding->callbacks > before->callbacks)
		running->seen_mono_us = running->now_mono_us;
	running->told = running->found;
	if (finding != running->found.findings)
		verdict_lead_with(&running->told, finding);
	memcpy(running->meaning, running->told.meaning, sizeof(running->meaning));
	running->from_at = running->windows[WINDOW_JUDGED]->from_at;
}

static struct gist gist_of(const struct finding *finding)
{
	struct gist gist = {.cause = finding->cause};

	memcpy(gist.peer, finding->peer, sizeof(gist.peer));
	container_label(&finding->container, gist.container);
	return gist;
}

static void tell(struct running *running)
{
	const struct finding *first = running->found.findings;
	int64_t ended_mono_us = running->ended_mono_us[first->cause];

	refresh(running, first);
	if (!cause_is_fault(first->cause) && first->cause == running->gist.cause)
		return;
	running->gist = gist_of(first);
	running->is_new = true;
	running->changed_at = running->at;
	running->seen_mono_us = running->now_mono_us;
	running->rival = CAUSE_HEALTHY;
	if (!cause_is_fault(first->cause)) {
		running->named = (struct set){0};
		drop(running, WINDOW_CALM);
		return;
	}
	if (!running->windows[WINDOW_CALM])
		running->calm_us =
			ended_mono_us && running->now_mono_us - ended_mono_us < RELAPSE_US
				? MIN(2 * running->calm_us, CALM_MAX_US)
				: CALM_MIN_US;
	set_add(&running->named, first->cause);
	restart(running, WINDOW_CALM);
}

/* Whether the rival has led for that long. */
static bool has_lasted(struct running *running, enum cause rival, int64_t wait_us)
{
	if (running->rival != rival)
		running->rival_mono_us = running->now_mono_us;
	running->rival = rival;
	return running->now_mono_us - running->rival_mono_us >= wait_us;
}

static int64_t first_wait_us(const struct running *running, const struct finding *finding)
{
	if (set_has(&running->hung, finding->cause))
		return 0;
	if (finding->cause == CAUSE_CANNOT_SEE)
		return ABSENCE_WAIT_US;
	return finding->confidence == CONFIDENCE_LOW ? DOUBTFUL_WAIT_US : SURE_WAIT_US;
}

static void watch_health(struct running *running)
{
	const struct finding *first = running->found.findings;

	if (!cause_is_fault(first->cause)) {
		running->rival = CAUSE_HEALTHY;
		if (first->cause == CAUSE_HEALTHY ||
		    running->now_mono_us - running->started_mono_us >= ABSENCE_WAIT_US)
			tell(running);
		return;
	}
	/* An overdue callback cannot wait for that, and nor can faults that take turns to lead. */
	if (set_has(&running->hung, CAUSE_OVERDUE) ||
	    has_lasted(running, running->rival ?: first->cause, first_wait_us(running, first)))
		tell(running);
}

/*
 * Callbacks that hung have records once they end. Those may say less than was seen while they were
 * open, or show only the queue that they made, and either is the same fault.
 */
static bool is_aftermath(const struct running *running, const struct finding *finding)
{
	return cause_is_known(finding->cause) && finding->delay_us != NUMBER_NULL &&
	       !set_has(&running->hung, finding->cause) && finding->last_at <= running->hung_at &&
	       finding->last_at >= running->told.findings[0].first_at;
}

/* How long the first finding must lead to replace the fault that is told; INT64_MAX for never. */
static int64_t rival_wait_us(const struct running *running, const struct gist *rival)
{
	const struct gist *told = &running->gist;
	bool is_named = set_has(&running->named, rival->cause);

	if (rival->cause == told->cause) {
		if ((*rival->peer && !*told->peer) || (*rival->container && !*told->container))
			return SURE_WAIT_US;
		return (*rival->peer && strcmp(rival->peer, told->peer) != 0) ||
				       (*rival->container &&
					strcmp(rival->container, told->container) != 0)
			       ? RIVAL_WAIT_US
			       : INT64_MAX;
	}
	if (!cause_is_known(rival->cause))
		return rival->cause == CAUSE_OVERDUE && told->cause == CAUSE_CANNOT_SEE ? 0
											: INT64_MAX;
	/* A new hang is told at once, unless it says less than one that goes on. */
	if (!is_named && set_has(&running->hung, rival->cause) &&
	    (!set_has(&running->hung, told->cause) || (*rival->peer && !*told->peer)))
		return 0;
	if (!cause_is_known(told->cause))
		return first_wait_us(running, running->found.findings);
	if (is_aftermath(running, running->found.findings))
		return INT64_MAX;
	if (!verdict_find(&running->found, told->cause))
		return RIVAL_WAIT_US;
	/* Two faults that weigh about the same do not take turns, and a queue is only an effect. */
	return is_named || (rival->cause == CAUSE_APP_QUEUE &&
			    catalogue_causes[told->cause].holds_workers)
		       ? INT64_MAX
		       : RIVAL_WAIT_US;
}

/* It takes less to keep a fault than to raise one, since the calm window is not wary. */
static bool has_calmed(struct running *running)
{
	enum cause cause = running->gist.cause;
	struct verdict *verdict = memory_checked(malloc(sizeof(*verdict)));

	window_conclude(running->windows[WINDOW_CALM], false, verdict);
	if (set_has(&running->hung, cause) || verdict_find(verdict, cause) ||
	    is_aftermath(running, verdict->findings))
		restart(running, WINDOW_CALM);

	int64_t needed_us = MAX(running->calm_us, verdict->callbacks ? 0 : SILENT_CALM_US);

	free(verdict);
	return age_us(running, WINDOW_CALM) >= needed_us;
}

static void watch_fault(struct running *running)
{
	enum cause cause = running->gist.cause;
	bool is_calm = has_calmed(running);

	/* What came before the calm would only raise the fault again. */
	if (is_calm && age_us(running, WINDOW_CALM) < age_us(running, WINDOW_JUDGED)) {
		promote(running, WINDOW_CALM);
		restart(running, WINDOW_CALM);
		judge(running);
	}

	const struct finding *same = verdict_find(&running->found, cause);
	struct gist rival = gist_of(running->found.findings);

	if (is_calm && !same) {
		running->ended_mono_us[cause] = running->now_mono_us;
		tell(running);
	} else if (has_lasted(running, rival.cause, rival_wait_us(running, &rival))) {
		tell(running);
	} else if (same) {
		refresh(running, same);
	}
	if (rival_wait_us(running, &rival) == INT64_MAX)
		running->rival = CAUSE_HEALTHY;
}

static void note_hang(struct running *running)
{
	if (!set_has(&running->hung, running->gist.cause))
		return;
	running->seen_mono_us = running->now_mono_us;
	running->hung_at = running->at;
}

/* A fault is still told for a while after it has stopped, and must not pass for a present one. */
static void word_meaning(struct running *running)
{
	const struct finding *first = running->told.findings;
	int64_t since_us = running->now_mono_us - running->seen_mono_us;
	bool is_passing = first->cause == CAUSE_OVERDUE ||
			  (cause_is_known(first->cause) && !finding_is_of_a_clock(first));

	memcpy(running->told.meaning, running->meaning, sizeof(running->meaning));
	if (is_passing && since_us >= STALE_US)
		wording_add(running->told.meaning, "(last seen %s ago)",
			    TEXT_DURATION(since_us - since_us % SECOND_US));
}

struct running_verdict running_look(struct running *running, const struct open_callbacks *open,
				    const struct earlier_requests *earlier, int64_t now_mono_us)
{
	running->open = open;
	running->earlier = earlier;
	running->at = open->at;
	running->now_mono_us = now_mono_us;
	running->is_new = false;
	if (age_us(running, WINDOW_NEXT) >= WINDOW_STEP_US)
		promote(running, WINDOW_NEXT);
	judge(running);
	if (cause_is_fault(running->gist.cause))
		watch_fault(running);
	else
		watch_health(running);
	note_hang(running);
	word_meaning(running);
	return (struct running_verdict){&running->told, running->told.findings[0].peer,
					running->from_at, running->changed_at, running->is_new};
}
