/*
 * Inference on simulated traffic, where the truth is known. One process runs requests and
 * background jobs, each a script of steps. A step is a letter and its time in ms:
 *
 *     s  a timer                          q  a query on a pooled connection
 *     a  a call on a new connection       m  a call on one multiplexed connection
 *     o  a query on the job's own socket  r  a call to a cache, on one shared connection
 *     f  a write that gets no answer      u  a message that no write asked for
 *
 * A step may start with a count, as in "100q2". Times vary by a tenth, and steps follow each other
 * after 0.1 to 1 ms. Each mix runs twice: on an event loop, which does nothing else in that time,
 * and on threads.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/array.h"
#include "timeline/calls/calls.h"

#define SECONDS 60
#define ACTORS_MAX 512
#define POOL_MAX 256
#define SOURCES_MAX 4

enum {
	DATABASE = 5432,
	CACHE = 6379,
	API = 9000,
	MULTIPLEXED = 9001,
	STATISTICS = 8125
};
enum {
	CACHE_SOCKET = 1,
	MULTIPLEXED_SOCKET,
	STATISTICS_SOCKET,
	FIRST_POOLED = 10
};

/* Requests that come at random, `per_second` of them; or a job that repeats its script. */
struct source {
	const char *script;
	double per_second;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of the rows */
struct mix {
	const char *name;
	uint16_t peer;	       /* that the first source's requests wait for, or 0 */
	double least_right[2]; /* the share that must name it: on threads, and on a loop */
	double most_wrong;     /* the share that may name another */
	unsigned pool;
	struct source sources[SOURCES_MAX];
};

struct actor {
	const struct source *source;
	const char *rest;
	uint64_t due_mono_ns; /* NEVER while it waits for the pool */
	uint64_t step_mono_ns, waited_ns;
	long repeats;
	double ms;
	char letter;
	int phase;
	uint32_t socket;
	struct app_request app;
};

static struct world {
	const struct mix *mix;
	struct calls *calls;
	struct process process;
	uint64_t now_mono_ns;
	unsigned short seed[3];
	struct actor actors[ACTORS_MAX];
	size_t actor_count;
	uint32_t idle[POOL_MAX], idle_count, last_socket;
	bool is_loop;
	unsigned judged, right, wrong;
	unsigned looks, waits, named, misnamed; /* of open requests */
} world;

static uint64_t about_ns(double ms)
{
	return (uint64_t)(ms * MS_NS * (0.95 + 0.1 * erand48(world.seed)));
}

static uint64_t lag_ns(void)
{
	return (uint64_t)(MS_NS * (0.1 + 0.9 * erand48(world.seed) * erand48(world.seed)));
}

static uint16_t port_of(char letter)
{
	static const uint16_t ports[] = {
		['q'] = DATABASE, ['o'] = DATABASE, ['a'] = API,	['m'] = MULTIPLEXED,
		['r'] = CACHE,	  ['u'] = CACHE,    ['f'] = STATISTICS, ['s'] = 0};

	return ports[(int)letter];
}

static void tell(const struct actor *actor, enum call_news news)
{
	struct call_event event = {
		.head.mono_ns = world.now_mono_ns,
		.tgid = 1,
		.thread = 1,
		.socket = actor->socket,
		.peer = {{[10] = 255, 255, 10, 0, 0, 1}, port_of(actor->letter), false},
		.news = news,
		.is_datagram = actor->letter == 'f',
	};

	calls_take(world.calls, &event, sizeof(event), NULL);
}

static struct actor *start(const struct source *source)
{
	struct actor *actor = world.actors;

	while (actor->source)
		assert_true(++actor < world.actors + ACTORS_MAX);
	world.actor_count = later(world.actor_count, actor - world.actors + 1);
	*actor = (struct actor){.source = source,
				.rest = source->script,
				.due_mono_ns = world.now_mono_ns + lag_ns()};
	actor->app.exchange.process = &world.process;
	actor->app.exchange.request.began.mono_ns = world.now_mono_ns;
	actor->app.exchange.request.path = actor->app.exchange.request.short_path;
	actor->app.path_hash = 1 + (source - world.mix->sources);
	if (source->per_second)
		calls_begin(world.calls, &actor->app);
	return actor;
}

static void finish(struct actor *actor)
{
	struct exchange *exchange = &actor->app.exchange;

	exchange->result = HOP_ANSWERED;
	exchange->ended_mono_ns = exchange->answer.latest.mono_ns = world.now_mono_ns;
	calls_end(world.calls, &actor->app);
	struct blame blame =
		calls_account(world.calls, &actor->app, world.now_mono_ns, false).inferred.most;

	if (actor->source == world.mix->sources) {
		bool is_right = blame.peer && calls_peer(world.calls, blame.peer)->address.port ==
						      world.mix->peer;

		world.judged++;
		world.right += is_right && blame.waited_ns >= actor->waited_ns / 10 * 6;
		world.wrong += blame.peer && (!is_right || blame.waited_ns > actor->waited_ns * 2);
	}
	free(actor->app.calls);
	actor->source = NULL;
}

static void next_step(struct actor *actor)
{
	char *end;

	if (!actor->repeats && !*actor->rest && actor->source->per_second) {
		finish(actor);
		return;
	}
	if (!actor->repeats) {
		actor->repeats =
			strtol(*actor->rest ? actor->rest : actor->source->script, &end, 10);
		actor->repeats += !actor->repeats;
		actor->letter = end[*end == ' '];
		actor->ms = strtod(end + 1 + (*end == ' '), &end);
		actor->rest = end;
	}
	actor->repeats--;
	actor->step_mono_ns = world.now_mono_ns;
	actor->phase = 1;
}

static void release(uint32_t socket)
{
	struct actor *first = NULL;

	for (struct actor *actor = world.actors; actor < world.actors + world.actor_count; actor++)
		if (actor->source && actor->due_mono_ns == NEVER &&
		    (!first || actor->step_mono_ns < first->step_mono_ns))
			first = actor;
	if (!first) {
		world.idle[world.idle_count++] = socket;
		return;
	}
	first->socket = socket;
	first->phase = 2;
	first->due_mono_ns = world.now_mono_ns + lag_ns();
}

static void take_socket(struct actor *actor)
{
	actor->phase = 2;
	if (actor->letter == 'q' && !world.idle_count) {
		actor->due_mono_ns = NEVER;
	} else if (actor->letter == 'q') {
		actor->socket = world.idle[--world.idle_count];
	} else if (actor->letter == 'a') {
		actor->socket = ++world.last_socket;
		tell(actor, CALL_DIALS);
		tell(actor, CALL_CONNECTED);
		actor->due_mono_ns += lag_ns();
	} else if (actor->letter == 'o' || actor->letter == 'u') {
		actor->socket = FIRST_POOLED + POOL_MAX + (actor - world.actors);
	} else {
		actor->socket = actor->letter == 'r'   ? CACHE_SOCKET
				: actor->letter == 'm' ? MULTIPLEXED_SOCKET
						       : STATISTICS_SOCKET;
	}
}

static void act(struct actor *actor)
{
	if (actor->phase == 0) {
		next_step(actor);
	} else if (actor->phase == 1) {
		take_socket(actor);
	} else if (actor->phase == 2) {
		if (!strchr("su", actor->letter))
			tell(actor, CALL_ASKS);
		actor->due_mono_ns += about_ns(actor->ms);
		actor->phase = 3;
	} else {
		if (!strchr("sf", actor->letter))
			tell(actor, CALL_HEARS);
		if (actor->letter == 'a')
			tell(actor, CALL_CLOSES);
		if (actor->letter == 'q')
			release(actor->socket);
		if (port_of(actor->letter) == world.mix->peer)
			actor->waited_ns += world.now_mono_ns - actor->step_mono_ns;
		actor->due_mono_ns += lag_ns();
		actor->phase = 0;
	}
}

/* An event loop runs one task until that has to wait. */
static void run_to_a_wait(struct actor *actor)
{
	while (actor->source && actor->phase != 3 && actor->due_mono_ns != NEVER) {
		world.now_mono_ns += (actor->due_mono_ns - world.now_mono_ns) / 4;
		actor->due_mono_ns = world.now_mono_ns;
		act(actor);
	}
}

/* Runs until the next whole millisecond. Requests come in each with a fixed chance. */
static void run_a_millisecond(void)
{
	uint64_t end_mono_ns = (world.now_mono_ns / MS_NS + 1) * MS_NS;

	for (const struct source *source = world.mix->sources;
	     source < world.mix->sources + SOURCES_MAX && source->script; source++)
		if (erand48(world.seed) < source->per_second / 1000) {
			world.now_mono_ns += 1000;
			struct actor *actor = start(source);

			if (world.is_loop)
				run_to_a_wait(actor);
		}
	for (;;) {
		struct actor *next = NULL;

		for (struct actor *each = world.actors; each < world.actors + world.actor_count;
		     each++)
			if (each->source &&
			    each->due_mono_ns < (next ? next->due_mono_ns : end_mono_ns))
				next = each;
		if (!next)
			break;
		next->due_mono_ns = world.now_mono_ns = later(world.now_mono_ns, next->due_mono_ns);
		act(next);
		if (world.is_loop)
			run_to_a_wait(next);
	}
	world.now_mono_ns = later(world.now_mono_ns, end_mono_ns);
}

/* Asks what each request of the first source waits for now, once its step has lasted a while. */
static void look(void)
{
	for (struct actor *actor = world.actors; actor < world.actors + world.actor_count;
	     actor++) {
		if (actor->source != world.mix->sources ||
		    actor->step_mono_ns + 250 * MS_NS > world.now_mono_ns || !actor->phase)
			continue;

		struct blame blame =
			calls_awaited(world.calls, &actor->app, world.now_mono_ns, true).blame;
		uint16_t truth = port_of(actor->letter);
		uint16_t port = blame.waited_ns >= 100 * MS_NS
					? calls_peer(world.calls, blame.peer)->address.port
					: 0;

		world.looks++;
		world.waits += truth != 0;
		world.named += port && port == truth;
		world.misnamed += port && port != truth;
	}
}

static void simulate(const struct mix *mix, bool is_loop)
{
	world = (struct world){.mix = mix,
			       .calls = calls_new(),
			       .process.tgid = 1,
			       .now_mono_ns = SECOND_NS,
			       .seed = {1, 2, 3}};
	world.is_loop = is_loop;
	world.last_socket = FIRST_POOLED + POOL_MAX + ACTORS_MAX;
	while (world.idle_count < (mix->pool ? mix->pool : POOL_MAX)) {
		world.idle[world.idle_count] = FIRST_POOLED + world.idle_count;
		world.idle_count++;
	}
	for (size_t i = 0; i < SOURCES_MAX; i++)
		if (mix->sources[i].script && !mix->sources[i].per_second)
			start(&mix->sources[i]);
	for (unsigned ms = 1; world.now_mono_ns < SECONDS * SECOND_NS; ms++) {
		run_a_millisecond();
		if (ms % 500 == 0)
			look();
	}
	for (size_t i = 0; i < world.actor_count; i++)
		if (world.actors[i].source)
			free(world.actors[i].app.calls);
	calls_free(world.calls);
	print_message("%s, on %s: of %u, %u right and %u wrong\n", mix->name,
		      is_loop ? "a loop" : "threads", world.judged, world.right, world.wrong);
	print_message("    %u looks, %u at a call: %u right and %u wrong\n", world.looks,
		      world.waits, world.named, world.misnamed);
}

static void check(void **state)
{
	const struct mix *mix = *state;
	bool holds = true;

	for (int is_loop = 0; is_loop < 2; is_loop++) {
		simulate(mix, is_loop);
		holds = holds && world.judged >= 30 &&
			world.wrong <= mix->most_wrong * world.judged &&
			world.right >= mix->least_right[is_loop] * world.judged;
		/* A look has no end to go by, so it names fewer. */
		holds = holds && world.misnamed <= 0.02 * world.looks &&
			(!is_loop || mix->least_right[is_loop] < 0.95 ||
			 world.named >= 0.4 * world.waits);
	}
	assert_true(holds);
}

/* clang-format off */
#define PINGS {"r0.3 s100", 0}
#define PAGES {"r0.3 q1 q2", 200}

static const struct mix mixes[] = {
	{"a query", DATABASE, {0.99, 0.99}, 0, 0, {{"q600", 1}, PINGS}},
	{"many queries at once", DATABASE, {0.98, 0.98}, 0, 0, {{"q600", 50}, PINGS}},
	{"a query among pages", DATABASE, {0.95, 0.95}, 0, 0, {{"r0.3 q1 q600 q1", 10}, PAGES}},
	{"a query beside a job", DATABASE, {0.95, 0.95}, 0, 0,
	 {{"q600", 5}, {"q450 s70", 0}, {"o1000", 0}}},
	{"a timer, then a query", DATABASE, {0.75, 0.75}, 0, 0, {{"s200 q600", 7}, PINGS}},
	{"a query, then a short timer", DATABASE, {0.75, 0.75}, 0, 0, {{"q600 s100", 7}, PINGS}},
	{"N+1", DATABASE, {0.75, 0.98}, 0, 0, {{"200q2", 1}, PINGS}},
	{"N+1, several at once", DATABASE, {0.3, 0.98}, 0, 0, {{"200q2", 8}, PINGS}},
	{"N+1 among pages", DATABASE, {0, 0.98}, 0, 0, {{"100q5", 2}, PAGES}},
	{"a full pool", DATABASE, {0.9, 0.9}, 0, 4, {{"q600", 6}, PINGS}},
	{"a full pool of transactions", DATABASE, {0.65, 0.65}, 0, 4, {{"q1 q600 q1", 5}}},
	{"a pool that reports hold", DATABASE, {0.9, 0.9}, 0, 1, {{"q1", 2}, {"q500", 2}}},
	{"an API between queries", API, {0.9, 0.95}, 0.02, 0, {{"q200 a600 q200", 7}, PINGS}},
	{"an API among pages", API, {0.95, 0.95}, 0, 0, {{"q2 a600 q2", 7}, PAGES}},
	{"a multiplexed connection", MULTIPLEXED, {0.8, 0.8}, 0, 0, {{"m600", 8}, PINGS}},

	{"a timer beside pings", 0, {0}, 0, 0, {{"s600", 20}, PINGS}},
	{"a timer between pings", 0, {0}, 0, 0, {{"r0.3 s600 r0.3", 20}, PINGS, PAGES}},
	{"a timer beside polls", 0, {0}, 0, 0, {{"s1050", 20}, {"o1000", 0}, {"a1000", 0}}},
	{"a timer as long as a poll", 0, {0}, 0, 0, {{"s1000", 20}, {"o1000", 0}}},
	{"a timer beside a queue's worker", 0, {0}, 0, 0, {{"s600", 20}, {"o500 o1 o1", 0}}},
	{"a timer beside a job", 0, {0}, 0.003, 0, {{"s600", 20}, {"q450 s70", 0}}},
	{"a timer as long as a job", 0, {0}, 0.01, 0, {{"s600", 20}, {"q590 s400", 0}}},
	{"a timer beside a busy job", 0, {0}, 0, 0, {{"s600", 20}, {"q2", 0}, {"o1", 0}}},
	{"a timer beside batches", 0, {0}, 0.002, 0, {{"s600", 20}, {"100q3 s500", 0}}},
	{"a timer beside a subscription", 0, {0}, 0, 0,
	 {{"r0.3 s600", 20}, {"u30", 0}, {"u550", 0}}},
	{"a timer between statistics", 0, {0}, 0, 0, {{"f0 s600 f0", 20}}},
	{"a timer beside slow pages", 0, {0}, 0.002, 0, {{"s600", 10}, {"q450", 20}}},
	{"a timer as long as slow pages", 0, {0}, 0.005, 0, {{"s600", 10}, {"q600", 10}}},
	{"a timer beside pages that go on", 0, {0}, 0.01, 0, {{"s600", 10}, {"q450 s300", 10}}},
	{"a timer beside pages that start late", 0, {0}, 0.02, 0,
	 {{"s600", 10}, {"s300 q450", 10}}},
	{"a timer beside N+1", 0, {0}, 0.03, 0, {{"s600", 10}, {"150q2", 5}}},
	{"a timer beside a full pool", 0, {0}, 0.025, 2, {{"s600", 10}, {"q1 q300 q1", 6}}},
	{"a timer beside multiplexed calls", 0, {0}, 0.005, 0, {{"s600", 10}, {"m450", 8}}},
	{"a timer and a query among pages", 0, {0}, 0.002, 0, {{"q1 s600 q1", 10}, PAGES}},
};
/* clang-format on */

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(mixes)];

	for (size_t i = 0; i < ARRAY_SIZE(mixes); i++)
		tests[i] = (struct CMUnitTest){.name = mixes[i].name,
					       .test_func = check,
					       .initial_state = (void *)&mixes[i]};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
