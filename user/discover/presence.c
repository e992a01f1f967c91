#include "discover/presence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

struct filter {
	const struct presence *presence;
	void (*visit)(void *context, const struct tcp_socket *socket);
	void *context;
};

static uint64_t cookie_of(int diag)
{
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	return getsockopt(diag, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) ? 0 : cookie;
}

static void keep_if_traced(struct presence *presence, int diag, uint32_t inode)
{
	if (diag < 0)
		return;
	if (inode != presence->netns_inode ||
	    (presence->netns_cookie && cookie_of(diag) != presence->netns_cookie)) {
		close(diag);
		return;
	}
	presence->diag = diag;
	presence->netns_cookie = cookie_of(diag);
}

/* The process that --pid named may have gone while its namespace lives on. */
static void find_namespace(struct presence *presence)
{
	uint32_t inode = 0;
	int diag = sockets_open_target(presence->target, &inode);

	keep_if_traced(presence, diag, inode);
	if (presence->diag >= 0 || !presence->pid)
		return;
	diag = sockets_open_process(presence->pid, &inode);
	keep_if_traced(presence, diag, inode);
}

static void visit_if_traced(void *context, const struct tcp_socket *socket)
{
	const struct filter *filter = context;

	for (size_t i = 0; i < filter->presence->port_count; i++) {
		if (filter->presence->ports[i] == socket->local.port) {
			filter->visit(filter->context, socket);
			return;
		}
	}
}

static void keep_listener(void *context, const struct tcp_socket *socket)
{
	struct presence *presence = context;

	*ARRAY_PUSH(presence->listeners, presence->listener_count) =
		(struct presence_listener){socket->inode, socket->local.port};
}

static bool has_listener(const struct presence *presence, uint32_t inode)
{
	for (size_t i = 0; i < presence->listener_count; i++)
		if (presence->listeners[i].inode == inode)
			return true;
	return false;
}

static void judge_port(const struct presence *before, const struct presence *now, uint16_t port,
		       struct presence_news *news)
{
	bool listens = false, has_stayed = false;

	for (size_t i = 0; i < now->listener_count && !has_stayed; i++) {
		if (now->listeners[i].port != port)
			continue;
		listens = true;
		has_stayed = has_listener(before, now->listeners[i].inode);
	}
	if (!listens)
		news->silent_port = port;
	news->is_unbroken &= has_stayed;
}

struct presence_news presence_look(struct presence *presence)
{
	struct presence_news news = {.is_unbroken = true};
	struct presence before = *presence;

	presence->listeners = NULL;
	presence->listener_count = 0;
	if (presence->diag < 0)
		find_namespace(presence);
	if (presence->diag >= 0)
		sockets_each_tcp(presence->diag, 1 << TCP_LISTEN, visit_if_traced,
				 &(struct filter){presence, keep_listener, presence});
	if (presence->diag >= 0 && !presence->listener_count) {
		close(presence->diag);
		presence->diag = -1;
	}
	for (size_t i = 0; i < presence->port_count; i++)
		judge_port(&before, presence, presence->ports[i], &news);
	news.server_count = presence->listener_count > 0;
	free(before.listeners);
	return news;
}

void presence_start(struct presence *presence, const struct target *target,
		    const struct survey *survey)
{
	*presence = (struct presence){.target = target,
				      .port_count = survey->port_count,
				      .netns_inode = survey->netns_inode,
				      .diag = -1};
	memcpy(presence->ports, survey->ports, sizeof(presence->ports));
	for (size_t i = 0; i < survey->listener_count; i++)
		if (survey->listeners[i].is_edge && survey->listeners[i].pid)
			presence->pid = survey->listeners[i].pid;
	presence_look(presence);
}

void presence_each_connection(const struct presence *presence,
			      void (*visit)(void *context, const struct tcp_socket *socket),
			      void *context)
{
	if (presence->diag >= 0)
		sockets_each_tcp(presence->diag, SOCKETS_OPEN_STATES, visit_if_traced,
				 &(struct filter){presence, visit, context});
}
