#include "diagnose/culprit.h"

#include <sys/param.h>

#include "base/array.h"
#include "diagnose/tries.h"

bool culprit_has_failed(const struct callback *c, unsigned index)
{
	const struct hop *hop = &c->hops[index];

	if (index + 1 == c->hop_count)
		return hop->result > HOP_ANSWERED;
	return hop->role != ROLE_PROXY && (hop->result > HOP_ANSWERED || hop->status >= 400);
}

unsigned culprit_caller(const struct callback *c, unsigned index)
{
	do
		index -= index > 0;
	while (index && c->hops[index].role != ROLE_PROXY);
	return index;
}

bool culprit_is_a_try(enum symptom symptom)
{
	return symptom == SYMPTOM_BAD_GATEWAY || symptom == SYMPTOM_STALE_CONNECTION ||
	       symptom == (enum symptom)SEGMENT_FAILOVER ||
	       symptom == (enum symptom)SEGMENT_CONNECT;
}

/* A try that hung took a failover's time, and not one beside it that failed at once. */
static unsigned slowest_failure(const struct callback *c)
{
	for (unsigned i = 1; i + 1 < c->hop_count; i++)
		if (c->hops[i].result == HOP_ABANDONED)
			return i;
	return c->hop_count > 2 ? (unsigned)(tries_suspect(c) - c->hops) : 0;
}

static double between_us(int64_t from_at, int64_t to_at)
{
	return from_at == NUMBER_NULL || to_at == NUMBER_NULL ? 0 : (double)to_at - (double)from_at;
}

/* The stretch between the hops' stamps in which this proxy's part of the segment lies. */
static double stretch_us(const struct callback *c, unsigned index, unsigned next, int segment)
{
	static const enum segment of_app[] = {SEGMENT_FAILOVER, SEGMENT_CONNECT,
					      SEGMENT_APP_BACKLOG, SEGMENT_APP_WAIT};
	const struct hop *hop = &c->hops[index];

	if (segment == SEGMENT_REPLY)
		return between_us(c->hops[next].replied_at, hop->replied_at);
	if (segment != SEGMENT_PROXY)
		return between_us(index ? c->hops[culprit_caller(c, index)].read_at : c->arrived_at,
				  hop->read_at);

	double us = between_us(hop->read_at, next == index || c->hops[next].read_at == NUMBER_NULL
						     ? hop->replied_at
						     : c->hops[next].read_at);

	for (size_t i = 0; c->hops[next].role != ROLE_PROXY && i < ARRAY_SIZE(of_app); i++)
		us -= (double)MAX(c->segment_us[of_app[i]], 0);
	return us;
}

/* Chained proxies add into the same segments, so their stamps say whose the time mostly is. */
static unsigned slowest_proxy(const struct callback *c, unsigned last, int segment)
{
	unsigned index = last && c->hops[last].role == ROLE_PROXY ? last : culprit_caller(c, last);
	unsigned slowest = c->segments_behind >> segment & 1 ? index : 0;
	double longest_us = 0;

	for (unsigned next = last; index || next != last;
	     next = index, index = culprit_caller(c, index)) {
		double us = stretch_us(c, index, next, segment);

		if (us > longest_us) {
			longest_us = us;
			slowest = index;
		}
		if (!index)
			break;
	}
	return slowest;
}

unsigned culprit_of(const struct callback *c, enum symptom symptom)
{
	const struct symptom_rule *rule = &catalogue_symptoms[symptom];
	int place = rule->is_kind ? (int)rule->kind_of : (int)symptom;
	unsigned last = MAX(c->hop_count, 1) - 1;

	switch (place) {
	case SEGMENT_TLS:
		return 0;
	case SEGMENT_EDGE_BACKLOG:
	case SEGMENT_EDGE_WAIT:
	case SEGMENT_PROXY:
	case SEGMENT_REPLY:
		return slowest_proxy(c, last, place);
	case SEGMENT_FAILOVER:
		return slowest_failure(c);
	case SEGMENT_REMOTE:
		/* What another host's record leaves of it is not that host's. */
		return last && *c->hops[last].on_host ? culprit_caller(c, last) : last;
	case SYMPTOM_REJECTED:
		return last && c->hops[last].role == ROLE_PROXY ? last : culprit_caller(c, last);
	default:
		return last;
	}
}
