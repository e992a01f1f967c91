#include "timeline/emit/children.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/utf8.h"

#define JOBS_MAX 256
#define MEMBERS_MAX 8
#define PROGRAMS_MAX 6
#define NAME_SIZE 16
#define REQUESTS_SEARCHED_MAX 1024
#define CHILD_MIN_US 1000
/* One step follows promptly on another if it comes within this time. */
#define PROMPT_NS (50 * MS_NS)

/* Time by the name of a program, in the order of their first credits. */
struct programs {
	struct program {
		char name[NAME_SIZE];
		uint64_t ns;
	} items[PROGRAMS_MAX];
	unsigned count;
};

struct job {
	uint32_t app_tgid, tgid;
	uint64_t owner;	     /* when its request began, which names that request; or 0 */
	bool has_own_thread; /* the request had the thread or goroutine that started it to itself */
	bool is_awaited, has_execed;
	uint64_t from_mono_ns, to_mono_ns, released_mono_ns;

	struct member {
		uint32_t tgid, parent_tgid;
		char name[NAME_SIZE];
	} members[MEMBERS_MAX]; /* that are alive */
	unsigned member_count;
	struct programs programs;
	uint64_t credited_mono_ns;
};

struct children {
	const struct model *model;
	struct job ring[JOBS_MAX];
	size_t count; /* ever started */
};

struct children *children_new(const struct model *model)
{
	struct children *children = memory_checked(calloc(1, sizeof(*children)));

	children->model = model;
	return children;
}

size_t children_weight(void)
{
	return sizeof(struct children);
}

void children_free(struct children *children)
{
	free(children);
}

/* The latest has age 0. NULL past the oldest. */
static struct job *job_at(const struct children *children, size_t age)
{
	if (age >= MIN(children->count, JOBS_MAX))
		return NULL;
	return (struct job *)&children->ring[(children->count - 1 - age) % JOBS_MAX];
}

/* With more programs than places, a new one replaces the one with the least time. */
static void credit(struct programs *programs, const char name[NAME_SIZE], uint64_t ns)
{
	struct program *program = programs->items, *least = program;

	for (; program < programs->items + programs->count; program++) {
		if (!memcmp(program->name, name, NAME_SIZE)) {
			program->ns += ns;
			return;
		}
		if (program->ns < least->ns)
			least = program;
	}
	if (programs->count < PROGRAMS_MAX)
		least = &programs->items[programs->count++];
	else if (least->ns >= ns)
		return;
	memcpy(least->name, name, NAME_SIZE);
	least->ns = ns;
}

static bool has_live_child(const struct job *job, const struct member *parent)
{
	for (unsigned i = 0; i < job->member_count; i++)
		if (job->members[i].parent_tgid == parent->tgid)
			return true;
	return false;
}

/* Gives the time since the job last changed to its processes that have no child to wait for. */
static void credit_members(const struct job *job, uint64_t mono_ns, struct programs *programs)
{
	for (unsigned i = 0; i < job->member_count && mono_ns > job->credited_mono_ns; i++)
		if (!has_live_child(job, &job->members[i]))
			credit(programs, job->members[i].name, mono_ns - job->credited_mono_ns);
}

static void change_members(struct job *job, const struct child_event *event)
{
	struct member *member = job->members, *end = member + job->member_count;

	credit_members(job, event->head.mono_ns, &job->programs);
	job->credited_mono_ns = event->head.mono_ns;
	while (member < end && member->tgid != event->tgid)
		member++;
	if (member == end && event->news == CHILD_FORKED && job->member_count < MEMBERS_MAX) {
		*member = (struct member){.tgid = event->tgid, .parent_tgid = event->parent_tgid};
		job->member_count++;
	} else if (member == end) {
		return;
	}
	if (event->news != CHILD_EXITS) {
		memset(member->name, 0, NAME_SIZE);
		memccpy(member->name, event->name, 0, NAME_SIZE - 1);
		return;
	}
	/* The programs of a pipeline live equally long, and the one that computes is the slow one.
	 */
	credit(&job->programs, member->name, earlier(event->ran_ns, OPEN_MAX_NS));
	memmove(member, member + 1, (end - member - 1) * sizeof(*member));
	job->member_count--;
}

/* When the request could last have started something: as it was read, or as its last job ended. */
static uint64_t ready_since(const struct children *children, const struct exchange *exchange)
{
	const struct request *request = &exchange->request;
	const struct job *job;

	for (size_t age = 0;
	     (job = job_at(children, age)) && job->from_mono_ns >= request->began.mono_ns; age++)
		if (job->owner == request->began.mono_ns &&
		    job->app_tgid == exchange->process->tgid)
			return job->to_mono_ns;
	return later(request->began.mono_ns, request->last_byte_mono_ns);
}

/* The open requests that could have started a job. */
struct suspects {
	unsigned count;
	const struct exchange *any, *readiest;
	uint64_t ready_mono_ns;
};

static void suspect(struct suspects *suspects, const struct exchange *exchange,
		    uint64_t ready_mono_ns)
{
	suspects->count++;
	suspects->any = exchange;
	if (ready_mono_ns != NEVER && ready_mono_ns > suspects->ready_mono_ns) {
		suspects->ready_mono_ns = ready_mono_ns;
		suspects->readiest = exchange;
	}
}

/*
 * A job belongs to a request of the thread that started it or, if that has none, of the process.
 * Among several, it is the one that has just been read, or whose previous job has just ended.
 */
static void find_owner(const struct children *children, const struct child_event *event,
		       struct job *job)
{
	const struct exchange *first = children->model->exchanges, *at = first ? first->prev : NULL;
	struct suspects on_thread = {0}, in_process = {0};

	for (size_t i = 0; at && i < REQUESTS_SEARCHED_MAX;
	     i++, at = at == first ? NULL : at->prev) {
		const struct app_request *app = exchange_at_app(at);

		if (!app || at->result || at->process->tgid != event->app_tgid)
			continue;
		/* A request whose answer has begun is a stream, which its own thread may still
		 * feed. */
		if (app->thread == event->starter && (!at->answer.status || !app->is_shared))
			suspect(&on_thread, at, ready_since(children, at));
		else if (!at->answer.status)
			suspect(&in_process, at, ready_since(children, at));
	}
	const struct suspects *suspects = on_thread.count ? &on_thread : &in_process;

	job->has_own_thread = on_thread.count == 1 && !exchange_at_app(on_thread.any)->is_shared;
	if (suspects->count == 1 &&
	    (job->has_own_thread || !suspects->any->process->packed_unanswered))
		job->owner = suspects->any->request.began.mono_ns;
	else if (suspects->readiest && suspects->ready_mono_ns + PROMPT_NS >= event->head.mono_ns)
		job->owner = suspects->readiest->request.began.mono_ns;
}

static struct job *start_job(struct children *children, const struct child_event *event)
{
	struct job job = {.app_tgid = event->app_tgid,
			  .tgid = event->tgid,
			  .from_mono_ns = event->head.mono_ns,
			  .to_mono_ns = NEVER,
			  .released_mono_ns = NEVER};

	find_owner(children, event, &job);
	if (!job.owner)
		return NULL;
	children->count++;
	*job_at(children, 0) = job;
	return job_at(children, 0);
}

static struct job *find_job(const struct children *children, const struct child_event *event)
{
	struct job *job;

	for (size_t age = 0; (job = job_at(children, age)); age++)
		if (job->tgid == event->job_tgid && job->app_tgid == event->app_tgid)
			break;
	return job;
}

void children_take(struct children *children, const struct child_event *event)
{
	bool is_first = event->tgid == event->job_tgid;
	struct job *job = is_first && event->news == CHILD_FORKED ? start_job(children, event)
								  : find_job(children, event);

	if (!job)
		return;
	if (event->news == CHILD_AWAITED) {
		job->is_awaited = true;
	} else if (event->news == CHILD_RELEASES) {
		job->released_mono_ns = event->head.mono_ns;
	} else if (job->to_mono_ns == NEVER) {
		change_members(job, event);
		job->has_execed |= event->news == CHILD_EXECS;
		if (is_first && event->news == CHILD_EXITS)
			job->to_mono_ns = event->head.mono_ns;
	}
}

/* The jobs that a handler waited for, taken from its end backwards. */
struct inquiry {
	const struct handler_segment *handler;
	uint64_t calls_ns;     /* that the handler spent on calls */
	uint64_t next_mono_ns; /* the handler's next known step: a later job's start, or its end */
	uint64_t waited_ns;
	struct programs programs;
};

/* Whether the handler went on as soon as the job ended, or as soon as calls after it had. */
static bool led_to_next_step(const struct inquiry *inquiry, const struct job *job)
{
	const struct handler_segment *handler = inquiry->handler;
	uint64_t length_ns = job->to_mono_ns - job->from_mono_ns;
	uint64_t slack_ns = earlier(PROMPT_NS + length_ns / 20, length_ns);

	if (inquiry->waited_ns + length_ns + inquiry->calls_ns <=
	    handler->to_mono_ns - handler->from_mono_ns)
		slack_ns += inquiry->calls_ns;
	return job->to_mono_ns + slack_ns >= inquiry->next_mono_ns;
}

static bool was_waited_for(const struct inquiry *inquiry, const struct job *job)
{
	const struct handler_segment *handler = inquiry->handler;
	bool is_seen_waiting = job->has_own_thread && job->is_awaited;

	/* A fork with no exec that outlives the record may be the one that serves the request. */
	if (job->to_mono_ns > handler->to_mono_ns)
		return handler->is_cut && is_seen_waiting && job->has_execed;
	if (is_seen_waiting ||
	    (job->has_own_thread && job->released_mono_ns <= job->to_mono_ns + PROMPT_NS))
		return true;
	return (!handler->is_cut || inquiry->waited_ns) && led_to_next_step(inquiry, job);
}

static void add_job(struct inquiry *inquiry, const struct job *job)
{
	const struct handler_segment *handler = inquiry->handler;

	inquiry->waited_ns += overlap_ns(job->from_mono_ns, job->to_mono_ns, handler->from_mono_ns,
					 inquiry->next_mono_ns);
	inquiry->next_mono_ns = earlier(inquiry->next_mono_ns, job->from_mono_ns);
	for (unsigned i = 0; i < job->programs.count; i++)
		credit(&inquiry->programs, job->programs.items[i].name, job->programs.items[i].ns);
	if (job->to_mono_ns == NEVER)
		credit_members(job, handler->to_mono_ns, &inquiry->programs);
}

/* In a pipeline with nothing else to go by, the later programs wait for the first. */
static const char *busiest(const struct programs *programs)
{
	const struct program *most = programs->items;

	for (unsigned i = 1; i < programs->count; i++)
		if (programs->items[i].ns > most->ns + most->ns / 10)
			most = &programs->items[i];
	return most->name;
}

void children_fill(const struct children *children, const struct course *course,
		   struct callback *callback)
{
	const struct handler_segment *handler = &course->handler;
	const struct job *job = job_at(children, 0);

	if (!handler->from_mono_ns || !job ||
	    job->from_mono_ns < course->app->exchange.request.began.mono_ns)
		return;
	const struct exchange *exchange = &course->app->exchange;
	struct inquiry inquiry = {.handler = handler,
				  .calls_ns = 1000 * MAX(callback->downstream_us, 0),
				  .next_mono_ns = handler->to_mono_ns};

	for (size_t age = 0;
	     (job = job_at(children, age)) && job->from_mono_ns >= exchange->request.began.mono_ns;
	     age++)
		if (job->owner == exchange->request.began.mono_ns &&
		    job->app_tgid == exchange->process->tgid &&
		    job->from_mono_ns < handler->to_mono_ns && was_waited_for(&inquiry, job))
			add_job(&inquiry, job);

	int64_t waited_us = (int64_t)(inquiry.waited_ns / 1000);

	/* A thread that computed, or waited for a peer, was not waiting for its child. */
	if (callback->handler_us[HANDLER_BLOCKED] != NUMBER_NULL)
		waited_us = MIN(waited_us, callback->handler_us[HANDLER_BLOCKED]);
	if (waited_us < CHILD_MIN_US)
		return;
	const char *name = busiest(&inquiry.programs);

	callback->child_us = waited_us;
	utf8_copy(callback->child_process, sizeof(callback->child_process), name, strlen(name));
}

struct child_wait children_awaited(const struct children *children, const struct app_request *app)
{
	const struct exchange *exchange = &app->exchange;
	uint64_t began_mono_ns = exchange->request.began.mono_ns;
	uint64_t now_mono_ns = children->model->now_mono_ns;
	const struct job *job;

	for (size_t age = 0; (job = job_at(children, age)) && job->from_mono_ns >= began_mono_ns;
	     age++) {
		if (job->owner != began_mono_ns || job->app_tgid != exchange->process->tgid ||
		    job->to_mono_ns != NEVER || !job->has_execed)
			continue;

		struct child_wait wait = {.since_mono_ns = job->from_mono_ns,
					  .is_seen_waiting =
						  job->has_own_thread && job->is_awaited};
		struct programs programs = {0};

		credit_members(job, now_mono_ns, &programs);
		utf8_copy(wait.name, sizeof(wait.name), busiest(&programs),
			  strlen(busiest(&programs)));
		return wait;
	}
	return (struct child_wait){0};
}
