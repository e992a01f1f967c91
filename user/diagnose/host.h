/* All that a diagnosis keeps of one host's records, in a bounded size. */
#pragma once

#include "diagnose/addresses.h"
#include "diagnose/channel.h"
#include "diagnose/clock_evidence.h"
#include "diagnose/set.h"
#include "diagnose/tally.h"
#include "record/sorter.h"

/* A set of a host's tallies has a bit for each channel's place, or else this one alone. */
#define HOST_WHOLE (UINT32_C(1) << CHANNELS_MAX)

/* Hosts are compared only with those that do the same job. */
enum tier {
	TIER_ALONE,
	TIER_FRONT, /* it passes callbacks on to where they are not followed, or to another host */
	TIER_BEHIND /* it has them from another host, whose records were joined with its own */
};

struct host {
	char name[RECORD_HOST_SIZE];
	const struct host *node; /* set in one that only stands in for some of a node's replicas */
	/* Where this counts only a window of a running trace: the same host over the whole trace.
	 */
	const struct host *of_trace;
	bool is_wary; /* a symptom in that window must be more than chance among many windows */
	struct channels channels;
	/* By the channel's place. The last is the whole host's, and alone has failed connections.
	 */
	struct tally *tallies[CHANNELS_MAX + 1];
	int64_t passed_on, behind; /* callbacks, as for enum tier */
	int64_t recognised, untimed, ambiguous;
	int64_t browsed;       /* judged, though neither recognised nor a POST or PUT */
	int64_t opaque;	       /* judged, though they were only timed from encrypted records */
	int64_t opaque_others; /* the same, and not judged, as callbacks could be read beside them
				*/
	int64_t slow, failed, hung;
	int64_t unchecked; /* taken as acknowledged by their status, as the body was unreadable */
	int64_t undone;	   /* acknowledged events whose handling was not seen to end */
	int64_t unjoined_repeats; /* a duplicate, or one attempt on two tiers */
	/* A trace's summary repeats what its other records said, so the larger counts. */
	int64_t lost, lost_by_summary;
	int64_t lost_others; /* of those, requests that are no evidence */
	int64_t purges;	     /* the loss records that stand for callbacks which were deleted */
	int64_t unseen[UNSEEN_REASON_COUNT], unseen_by_summary;
	int64_t gone_at; /* when the port last lost its listener, or 0 */
	int64_t others;	 /* requests that are not judged */
	int64_t latest_other_at;
	int64_t left_out_counted_at; /* the latest record that could count left-out requests */
	int64_t others_left_out; /* by --callbacks-only, as far as the connection records tell */
	struct occurrences lookalikes; /* of those, POSTs to a path named for callbacks */
	int64_t lookalikes_failed;
	struct set unreadable;	      /* each unseen_reason that was reported with no count */
	struct occurrences failovers; /* those too quick to be a symptom */
	struct subjects handshakes;   /* how the failed ones ended */
	int64_t alerts;		      /* failed handshakes that ended with one */
	struct deadlines deadlines;   /* of all its callbacks, whatever their symptoms */
	struct addresses addresses;
	struct clock_evidence clock;
};

_Static_assert(UNSEEN_REASON_COUNT <= SET_MEMBERS_MAX, "raise SET_MEMBERS_MAX");

static inline struct tally *host_whole(const struct host *host)
{
	return host->tallies[CHANNELS_MAX];
}

static inline const struct occurrences *host_all(const struct host *host)
{
	return &host_whole(host)->all;
}

static inline const struct occurrences *host_seen(const struct host *host, enum symptom symptom)
{
	return tally_seen(host_whole(host), symptom);
}

/* One symptom in a set of a host's tallies. */
struct sample {
	struct occurrences seen;
	int64_t population, callbacks;
	double total_us; /* of those callbacks */
};

/* Adds to `sample`, which starts as all zeroes. */
void host_sample(const struct host *host, uint32_t tallies, enum symptom symptom,
		 struct sample *sample);

/* The channels of `host` that `tallies` are on `other`. */
uint32_t host_same_channels(const struct host *host, const struct host *other, uint32_t tallies);

/* Whether what is judged is plainly a site's traffic, with no callback recognised in it. */
bool host_is_only_a_site(const struct host *host);

/*
 * Counts a request if it is opaque, and returns whether it is to be judged. A host that has
 * readable callbacks is judged by those.
 */
bool host_admit(struct host *host, enum scope scope, const struct callback *request);

/* Whether its port lost its listener, and no request came after that. */
bool host_has_stayed_gone(const struct host *host);

enum tier host_tier(const struct host *host);
int64_t host_lost(const struct host *host);
/* Connections and requests that could not be read, and are not judged. */
int64_t host_unseen(const struct host *host);
int64_t host_others(const struct host *host);
