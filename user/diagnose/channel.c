#include "diagnose/channel.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"
#include "record/sorter.h"

#define PATH_CHANNELS_MAX 16
#define PROVIDER_CHANNELS_MAX (CHANNELS_MAX - 3) /* leaves one for each kind without a provider */
#define ID_DIGITS_MIN 3

/* A path with an order's or a shop's number in it would otherwise be a new channel each time. */
static void generalise(const char *path, char out[SUBJECT_SIZE])
{
	char general[RECORD_PATH_SIZE];
	size_t used = 0, part = 0, digits = 0;

	for (;; path++) {
		bool ends_part = !*path || *path == '/';

		if (ends_part && digits >= ID_DIGITS_MIN) {
			used = part;
			general[used++] = '*';
		}
		if (!*path)
			break;
		general[used++] = *path;
		digits = ends_part ? 0 : digits + !!isdigit((unsigned char)*path);
		part = ends_part ? used : part;
	}
	utf8_copy(out, SUBJECT_SIZE, general, used);
}

/* A callback that was refused before it could be recognised belongs with the others on its path. */
static bool is_same(const struct channel *a, const struct channel *b)
{
	return a->kind == b->kind && !strcmp(a->path, b->path) &&
	       (!strcmp(a->provider, b->provider) ||
		(a->kind == CHANNEL_PATH && (!a->provider[0] || !b->provider[0])));
}

size_t channels_find(const struct channels *channels, const struct channel *channel)
{
	size_t place = 0;

	while (place < channels->count && !is_same(&channels->list[place], channel))
		place++;
	return place;
}

size_t channels_place(struct channels *channels, const struct callback *c)
{
	struct channel channel = {.kind = CHANNEL_PATH};

	if (sorter_was_never_read(c)) {
		channel.kind = CHANNEL_UNREAD;
	} else if (!judge_is_recognised(c) && !sorter_looks_like_callback(c)) {
		channel.kind = CHANNEL_UNRECOGNISED;
	} else {
		memcpy(channel.provider, c->provider, sizeof(channel.provider));
		generalise(c->path, channel.path);
	}

	size_t place = channels_find(channels, &channel);

	if (place == channels->count && channel.kind == CHANNEL_PATH &&
	    place >= PATH_CHANNELS_MAX) {
		channel.kind = CHANNEL_ANY_PATH;
		channel.path[0] = '\0';
		place = channels_find(channels, &channel);
	}
	if (place == channels->count && channel.kind == CHANNEL_ANY_PATH &&
	    place >= PROVIDER_CHANNELS_MAX) {
		channel = (struct channel){.kind = CHANNEL_ANY};
		place = channels_find(channels, &channel);
	}
	if (place == channels->count || (channel.provider[0] && !channels->list[place].provider[0]))
		channels->list[place] = channel;
	channels->count += place == channels->count;
	return place;
}

char *channel_name(const struct channel *channel, char out[SUBJECT_SIZE])
{
	static const char *const places[] = {
		[CHANNEL_ANY_PATH] = "other paths",
		[CHANNEL_ANY] = "other providers",
		[CHANNEL_UNRECOGNISED] = "requests that are no callbacks",
		[CHANNEL_UNREAD] = "requests that were never read",
	};
	char name[2 * SUBJECT_SIZE];

	snprintf(name, sizeof(name), "%s%s%s", channel->provider,
		 channel->provider[0] ? " on " : "",
		 channel->kind == CHANNEL_PATH ? channel->path : places[channel->kind]);
	utf8_copy(out, SUBJECT_SIZE, name, strlen(name));
	return out;
}
