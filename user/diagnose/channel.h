/* A channel is one provider's callbacks to one path. Each is judged by itself. */
#pragma once

#include <stddef.h>

#include "diagnose/subjects.h"

/* Half of them may be for one path each. The rest take what then comes, by provider. */
#define CHANNELS_MAX 31

enum channel_kind {
	CHANNEL_PATH,
	CHANNEL_ANY_PATH, /* the provider's other paths */
	CHANNEL_ANY,	  /* all other callbacks */
	CHANNEL_UNRECOGNISED,
	CHANNEL_UNREAD /* requests that nothing read, which may or may not be callbacks */
};

struct channel {
	enum channel_kind kind;
	char provider[RECORD_NAME_SIZE];
	char path[SUBJECT_SIZE]; /* with a * for each part that looks like an id */
};

struct channels {
	struct channel list[CHANNELS_MAX];
	size_t count;
};

/* The place of the callback's channel, which is added if it is new. */
size_t channels_place(struct channels *channels, const struct callback *callback);

/* The place of the same channel, or `channels->count`. */
size_t channels_find(const struct channels *channels, const struct channel *channel);

/* "alipay on /notify". Returns `out`. */
char *channel_name(const struct channel *channel, char out[SUBJECT_SIZE]);
