/* Writes the events that the kernel side would send, and plays them to a timeline. */
#pragma once

#include "bpf/events.h"
#include "timeline/timeline.h"

#define SCENE_PROXY 100
#define SCENE_EVENTS_MAX 4096
#define SCENE_RECORDS_MAX 256

struct scene_event {
	union {
		struct event_head head;
		uint8_t bytes[384];
	};
	size_t size;
	int story; /* events of one story must stay in order */
};

struct scene {
	uint64_t now_us; /* the time of the next event */
	int story;
	uint64_t tenant; /* of the next owners, and of the next edge connections' listener */
	struct scene_event events[SCENE_EVENTS_MAX];
	size_t event_count;
	struct record records[SCENE_RECORDS_MAX];
	size_t record_count;
	uint64_t unbound_probes;
};

struct scene_conn {
	uint64_t id, offset[2];
	uint32_t pid, sent, read;
};

extern struct scene scene;

void scene_start(void);
void scene_wait_ms(uint64_t ms);

/* Process SCENE_PROXY is a proxy, and every other an app. A thread's id is its process's. */
struct scene_conn scene_arrive(uint64_t handshake_ms);
struct scene_conn scene_dial(uint16_t port);
/* Establishes both ends, and returns the server's. */
struct scene_conn scene_connect(const struct scene_conn *upstream);
void scene_accept(struct scene_conn *conn, uint32_t pid);
void scene_note(const struct scene_conn *conn, enum event_type type);
void scene_packet(struct scene_conn *conn, const char *text);
void scene_read(struct scene_conn *conn, const char *text);
struct io_event *scene_write(struct scene_conn *conn, const char *text);
/* `id` may be NULL. */
void scene_probe(uint32_t pid, enum probe_kind kind, const char *id);

/* Gives the events to a new timeline, and ends the trace. `options` needs only its choices. */
void scene_play(struct timeline_options options);

/* The same in steps, for more events than fit at once. */
void scene_open(struct timeline_options options);
void scene_feed(void);
/* Feeds the events, and then this. */
void scene_tell(const struct tenant_news *news);
/* What the timeline would wait for before it took the last event. */
uint64_t scene_awaits_until(void);
/* Feeds the events, and lets the present come. */
struct timeline_horizon scene_horizon(void);
/* Likewise, and looks at the open callbacks. What it returns lasts until the next look. */
const struct open_callbacks *scene_look(enum scope scope);
/* Feeds the events first. */
struct timeline_usage scene_usage(void);
void scene_close(void);

/* The records of a type; and one of them, which must exist. */
size_t scene_count(enum record_type type);
const struct record *scene_record(enum record_type type, size_t index);
