/* Steps of a scene in which requests arrive, are passed on, and call a peer. */
#pragma once

#include "bpf/calls_event.h"
#include "tests/unit/scene.h"

static inline void *add(enum event_type type, size_t size)
{
	scene_note(&(struct scene_conn){0}, type);
	scene.events[scene.event_count - 1].size = size;
	return scene.events[scene.event_count - 1].bytes;
}

static inline struct event_address local(uint16_t port)
{
	return (struct event_address){{[10] = 255, 255, 127, 0, 0, 1}, port, false};
}

static inline void call(uint32_t pid, uint32_t socket, uint16_t port, enum call_news news)
{
	struct call_event *event = add(EVENT_CALL, sizeof(*event));

	event->thread = event->tgid = pid;
	event->socket = socket;
	event->peer = local(port);
	event->news = news;
}

static inline struct wait_event *tell_of_sleep(uint32_t pid, enum wait wait, uint16_t port)
{
	struct wait_event *event = add(EVENT_WAIT, sizeof(*event));

	event->thread = event->tgid = pid;
	event->wait = wait;
	event->server = local(port);
	return event;
}

static inline void sleep_on_call(uint32_t pid, uint16_t port)
{
	call(pid, pid + port, port, CALL_ASKS);
	tell_of_sleep(pid, WAIT_ON_SOCKET, port);
}

static inline struct scene_conn receive(uint32_t pid, const char *text)
{
	struct scene_conn edge = scene_arrive(0);

	scene_accept(&edge, pid);
	scene_packet(&edge, text);
	scene_read(&edge, text);
	scene.now_us += 10;
	return edge;
}

struct way {
	struct scene_conn upstream, inner;
};

/* With no `pid`, it is left in the app's accept queue. */
static inline struct way forward(uint32_t pid, const char *text)
{
	struct way way = {.upstream = scene_dial(8080)};

	way.inner = scene_connect(&way.upstream);
	scene_write(&way.upstream, text);
	if (pid) {
		scene_accept(&way.inner, pid);
		scene_read(&way.inner, text);
	}
	scene.now_us += 10;
	return way;
}
