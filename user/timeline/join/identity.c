#include "timeline/join/identity.h"

#include "provider/event_key.h"
#include "timeline/join/attempts.h"
#include "timeline/join/stake.h"

void identity_begin(const struct joiner *joiner, struct edge *edge)
{
	const struct timeline_options *options = &joiner->model->options;

	edge->is_wanted = !options->path_count;
	edge->reading = provider_begin(options->providers);
}

static void stop_reading(struct edge *edge)
{
	if (edge->reading)
		provider_end(edge->reading);
	else
		free((void *)edge->facts);
	edge->reading = NULL;
	edge->facts = NULL;
}

void identity_path(const struct joiner *joiner, struct edge *edge, const struct request *request)
{
	const struct timeline_options *options = &joiner->model->options;

	for (size_t i = 0; i < options->path_count && !edge->is_wanted; i++) {
		size_t length = strlen(options->paths[i]);

		edge->is_wanted = length <= request->path_length &&
				  !memcmp(request->path, options->paths[i], length);
	}
	if (!edge->is_wanted)
		stop_reading(edge);
	else if (edge->reading)
		provider_path(edge->reading, request->path, request->path_length);
}

void identity_head(const struct joiner *joiner, struct edge *edge)
{
	const struct request *request = &edge->exchange->request;

	if (!request->is_undecoded)
		identity_path(joiner, edge, request);
	else if (edge->reading)
		provider_miss_headers(edge->reading);
}

uint64_t identity_key(const struct joiner *joiner, const char *event_id, size_t length)
{
	uint64_t key = XXH3_64bits_withSeed(event_id, length, joiner->model->options.run_id);

	return key ? key : 1;
}

struct edge **identity_bucket(struct joiner *joiner, uint64_t event_key)
{
	return &joiner->by_event[event_key % EVENT_BUCKETS];
}

/* 0 where the provider's notices do not show which are of one event. */
static uint32_t count_attempt(struct joiner *joiner, const struct edge *edge)
{
	const struct provider_facts *facts = edge->facts;
	struct event_key key = provider_notice_key((struct notice){
		facts->provider ?: "", facts->event_id, facts->event_type, facts->paid_at,
		facts->sent_at, .is_cut = facts->read_whole == TRUTH_FALSE});

	if (!key.id)
		return 0;
	/* This hash has a seed, so a sender cannot choose ids that crowd another's out. */
	key.id = edge->event_key;
	return attempts_count(joiner->attempts, key);
}

void identity_count(struct joiner *joiner)
{
	if (joiner->uncounted)
		joiner->uncounted->attempt = count_attempt(joiner, joiner->uncounted);
	joiner->uncounted = NULL;
}

void identity_end(struct joiner *joiner, struct edge *edge)
{
	const struct request *request = &edge->exchange->request;

	if (!edge->reading || !edge->is_wanted || edge->facts || !request->has_head)
		return;
	edge->facts = provider_request_end(edge->reading, request->print.body.is_whole);

	const char *id = edge->facts->event_id;

	joiner->model->has_recognised |= edge->facts->provider != NULL;
	if (!id[0])
		return;
	edge->event_key = identity_key(joiner, id, strlen(id));
	identity_count(joiner);
	joiner->uncounted = edge;
	attempts_prefetch(joiner->attempts, edge->event_key);
	DL_APPEND2(*identity_bucket(joiner, edge->event_key), edge, event_prev, event_next);
}

void identity_spare_body(const struct joiner *joiner, struct edge *edge)
{
	if (!edge->exchange->request.is_from_browser ||
	    joiner->model->unread_body_bytes < PROVIDER_BUFFERED_MAX / 2 ||
	    stake_counts(joiner->model, edge->exchange))
		return;
	provider_body(edge->reading, NULL, 1);
	edge->is_body_cut = true;
}

void identity_set_aside(struct joiner *joiner, struct edge *edge)
{
	identity_count(joiner);
	if (edge->event_key)
		DL_DELETE2(*identity_bucket(joiner, edge->event_key), edge, event_prev, event_next);
	edge->event_prev = edge->event_next = NULL;
	if (!edge->reading || !edge->facts || edge->facts->provider)
		return;
	struct provider_facts *facts = memory_checked(malloc(sizeof(*facts)));

	*facts = *edge->facts;
	stop_reading(edge);
	edge->facts = facts;
}

void identity_take_back(struct joiner *joiner, struct edge *edge)
{
	if (edge->event_key)
		DL_APPEND2(*identity_bucket(joiner, edge->event_key), edge, event_prev, event_next);
}

void identity_forget(struct joiner *joiner, struct edge *edge)
{
	identity_count(joiner);
	if (edge->event_key)
		DL_DELETE2(*identity_bucket(joiner, edge->event_key), edge, event_prev, event_next);
	edge->event_key = 0;
	stop_reading(edge);
}
