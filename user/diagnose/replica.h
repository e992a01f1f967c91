/* All that a diagnosis keeps of one container. One that was restarted is another. */
#pragma once

#include "diagnose/catalogue.h"
#include "diagnose/workload.h"

/* The two ways to be worse than one's peers, which are judged apart. */
enum trouble {
	TROUBLE_SLOW,
	TROUBLE_FAILED,
	TROUBLE_COUNT
};

static inline enum trouble replica_trouble(enum symptom symptom)
{
	return catalogue_symptoms[symptom].limit_us ? TROUBLE_SLOW : TROUBLE_FAILED;
}

/* Peers' callbacks, and how many of them fared about as badly as the replica's own. */
struct witnesses {
	int64_t count, alike;
};

/* A stretch in which a replica had trouble that its peers, at the same time, had less of. */
struct episode {
	double score; /* about the number of callbacks with trouble that the peers do not explain */
	int64_t first_at, last_at;
	int64_t callbacks, troubled;
	/* Of those, the ones that had peers' callbacks among them. */
	int64_t compared, compared_troubled;
	double expected;	    /* of the compared, had they fared as those peers' did */
	struct witnesses near, far; /* on its node, and on others */
	double peers_us;	    /* the time that those spent in their replicas */
	uint32_t least_us;	    /* that one of the troubled spent in this one */
	enum symptom symptom;	    /* that most have, if there is such a one */
	int64_t votes;
};

/* For each callback with trouble that some kind of peer witnessed, the share that fared alike. */
struct echo {
	double count, alike;
};

struct standing {
	int64_t troubled;
	int64_t since; /* callbacks since the last of those */
	struct episode open, worst;
	double peers_share; /* with such trouble, when they were last seen in the open episode */
	int unwitnessed;    /* its callbacks since then */
	struct echo near, far, elders;
	/* The trouble that it began with: in how many of its first callbacks, and until when. */
	int64_t opening, opening_callbacks, opening_until_at;
};

struct replica {
	uint64_t key, node_key;
	char node[RECORD_HOST_SIZE];
	struct container container;
	struct workload workload;
	uint64_t address_key; /* of where a proxy last called it, or 0 */
	bool is_behind;	      /* that proxy was on another node */
	int64_t callbacks, first_at, last_at;
	uint32_t counts[SYMPTOM_COUNT];
	uint32_t failovers; /* tries that it failed, too quickly for a symptom */
	uint32_t presumed;  /* tries that are taken for its own by their address alone */
	int64_t settled;    /* callbacks that have been set beside its peers' */
	struct standing standings[TROUBLE_COUNT];
};
