#include "store/write/posted.h"

#include <fcntl.h>
#include <string.h>

#define SLOTS 1024
#define WORDS (sizeof(struct posted_pattern) / sizeof(uint32_t))

/*
 * A slot has a stretch of bytes for each word of a pattern, and the word's value says which byte of
 * it is locked. One more stretch marks the slot as taken. Gaps keep the kernel from joining locks.
 */
static struct flock stretch_of(size_t slot, size_t word)
{
	return (struct flock){.l_type = F_WRLCK,
			      .l_start = POSTED_FIRST_BYTE +
					 (off_t)((slot * (WORDS + 1) + word) << 33),
			      .l_len = 1LL << 32};
}

static bool write_word(int fd, size_t slot, size_t word, uint32_t value)
{
	struct flock lock = stretch_of(slot, word);

	lock.l_start += value;
	lock.l_len = 1;
	return !fcntl(fd, F_SETLK, &lock);
}

/* A word with no lock is 0. */
static uint32_t read_word(int fd, size_t slot, size_t word, pid_t *holder)
{
	struct flock lock = stretch_of(slot, word);

	if (fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK)
		return 0;
	*holder = lock.l_pid;
	return lock.l_start - stretch_of(slot, word).l_start;
}

void posted_write(int fd, const struct posted_pattern *patterns, size_t count)
{
	uint32_t words[WORDS];

	for (size_t slot = 0; count && slot < SLOTS; slot++) {
		if (!write_word(fd, slot, WORDS, 0))
			continue;
		memcpy(words, &patterns[--count], sizeof(words));
		/* The first word is written last, so that nobody reads half a pattern. */
		for (size_t i = WORDS; i > 0; i--)
			if (words[i - 1])
				write_word(fd, slot, i - 1, words[i - 1]);
	}
}

bool posted_each(int fd, posted_visit *visit, void *context)
{
	for (size_t slot = 0; slot < SLOTS; slot++) {
		struct posted_pattern pattern;
		uint32_t words[WORDS] = {0};
		pid_t holder = 0;

		for (size_t i = 0; i < WORDS && (!i || words[i - 1]); i++)
			words[i] = read_word(fd, slot, i, &holder);
		memcpy(&pattern, words, sizeof(pattern));
		pattern.text[sizeof(pattern.text) - 1] = '\0';
		if (pattern.port && visit(context, &pattern, holder))
			return true;
	}
	return false;
}
