#include "top/feed.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct feed {
	int wake_fd;
	_Atomic unsigned published, taken;
	/* A read may meet a write. It then gives an id that no callback has, until the next read.
	 */
	char selected_id[RECORD_ID_SIZE];
	struct frame frames[2];
};

struct feed *feed_open(void)
{
	struct feed *feed = mmap(NULL, sizeof(*feed), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (feed == MAP_FAILED)
		return NULL;
	feed->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (feed->wake_fd >= 0)
		return feed;
	munmap(feed, sizeof(*feed));
	return NULL;
}

void feed_close(struct feed *feed)
{
	close(feed->wake_fd);
	munmap(feed, sizeof(*feed));
}

void feed_keep_private(struct feed *feed)
{
	madvise(feed, sizeof(*feed), MADV_DONTFORK);
}

struct frame *feed_begin(struct feed *feed)
{
	unsigned published = feed->published;

	return feed->taken == published ? &feed->frames[(published + 1) % 2] : NULL;
}

void feed_publish(struct feed *feed)
{
	feed->published++;
	eventfd_write(feed->wake_fd, 1);
}

char *feed_selection(const struct feed *feed, char out[RECORD_ID_SIZE])
{
	snprintf(out, RECORD_ID_SIZE, "%.*s", RECORD_ID_SIZE - 1, feed->selected_id);
	return out;
}

int feed_fd(const struct feed *feed)
{
	return feed->wake_fd;
}

const struct frame *feed_take(struct feed *feed)
{
	eventfd_read(feed->wake_fd, &(eventfd_t){0});

	unsigned published = feed->published;

	if (published == feed->taken)
		return NULL;
	feed->taken = published;
	return &feed->frames[published % 2];
}

void feed_select(struct feed *feed, const char *id)
{
	snprintf(feed->selected_id, sizeof(feed->selected_id), "%s", id);
}
