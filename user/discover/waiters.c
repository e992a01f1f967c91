#include "discover/waiters.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/time.h"
#include "discover/sockets.h"
#include "discover/survey.h"

struct queue {
	const struct survey *survey;
	uint32_t netns_inode;
	struct waiter *waiters;
	size_t count;
};

static void keep_waiter(void *context, const struct tcp_socket *socket)
{
	struct queue *queue = context;
	uint32_t unread = sockets_unread(socket);

	if (socket->inode && !unread)
		return;
	for (size_t i = 0; i < queue->survey->listener_count; i++) {
		const struct survey_listener *listener = &queue->survey->listeners[i];

		if (listener->netns_inode != queue->netns_inode ||
		    !endpoint_accepts(&listener->endpoint, &socket->local))
			continue;

		struct waiter *waiter = ARRAY_PUSH(queue->waiters, queue->count);

		waiter->listener = i;
		waiter->accepted = socket->inode;
		waiter->age_us = MS_US * (socket->inode ? socket->counters.since_received_ms
							: socket->counters.since_sent_ms);
		waiter->unread_bytes = unread;
		endpoint_text(waiter->peer, &socket->remote);
		return;
	}
}

static int oldest_first(const void *left, const void *right)
{
	const struct waiter *a = left, *b = right;

	return (a->age_us < b->age_us) - (a->age_us > b->age_us);
}

struct waiter *waiters_list(const struct target *target, const struct survey *survey, size_t *count)
{
	struct queue queue = {.survey = survey};

	for (size_t i = 0; i < survey->listener_count; i++) {
		const struct survey_listener *listener = &survey->listeners[i];

		if (!survey_is_first_in_namespace(survey, i))
			continue;

		int diag = listener->netns_inode == survey->netns_inode
				   ? sockets_open_target(target, &queue.netns_inode)
				   : sockets_open_process(listener->pid, &queue.netns_inode);

		if (diag < 0)
			continue;
		sockets_each_tcp(diag, SOCKETS_OPEN_STATES, keep_waiter, &queue);
		close(diag);
	}
	if (queue.count)
		qsort(queue.waiters, queue.count, sizeof(*queue.waiters), oldest_first);
	*count = queue.count;
	return queue.waiters;
}
