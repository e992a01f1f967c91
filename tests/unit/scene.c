#include "tests/unit/scene.h"
#include "bpf/process_events.h"

#include <assert.h>
#include <string.h>

struct scene scene;
static uint64_t last_id, ticked_mono_ns;
static struct timeline *timeline;
static struct provider_set *providers;

void scene_start(void)
{
	scene.now_us = 1000000;
	scene.event_count = scene.record_count = last_id = 0;
	scene.story = 0;
}

void scene_wait_ms(uint64_t ms)
{
	scene.now_us += 1000 * ms;
}

static void *add(enum event_type type, uint64_t conn, size_t size)
{
	struct scene_event *event = &scene.events[scene.event_count++];

	assert(scene.event_count <= SCENE_EVENTS_MAX && size <= sizeof(event->bytes));
	memset(event, 0, sizeof(*event));
	/* Nanoseconds keep events apart without showing in a record. */
	event->head.mono_ns = scene.now_us * 1000 + scene.event_count / 8;
	event->head.conn = conn;
	event->head.type = type;
	event->size = size;
	event->story = scene.story;
	return event;
}

static struct open_event *add_open(struct scene_conn *conn, enum conn_side side, uint16_t port)
{
	struct open_event *event = add(EVENT_OPEN, conn->id = ++last_id, sizeof(*event));

	event->side = side;
	event->tenant = side == SIDE_EDGE ? scene.tenant : 0;
	event->flow = conn->id;
	event->server = (struct event_address){{[10] = 255, 255, 127, 0, 0, 1}, port, false};
	event->client = (struct event_address){{[10] = 255, 255, 10, 0, 0, 9}, 40000 + conn->id, 0};
	return event;
}

static void own(struct scene_conn *conn, uint32_t pid, uint16_t flags)
{
	struct owner_event *event = add(EVENT_OWNER, conn->id, sizeof(*event));

	event->head.flags = flags;
	event->tenant = scene.tenant;
	event->tgid = event->pid = conn->pid = pid;
	event->is_proxy = pid == SCENE_PROXY;
	memcpy(event->name, event->is_proxy ? "nginx" : "shop\0", 6);
}

struct scene_conn scene_arrive(uint64_t handshake_ms)
{
	uint64_t syn_mono_ns = scene.now_us * 1000;
	struct scene_conn conn = {0};

	scene_wait_ms(handshake_ms);
	add_open(&conn, SIDE_EDGE, 80)->syn_mono_ns = syn_mono_ns;
	return conn;
}

struct scene_conn scene_dial(uint16_t port)
{
	struct scene_conn conn = {0};

	add_open(&conn, SIDE_UPSTREAM, port);
	own(&conn, SCENE_PROXY, 0);
	return conn;
}

struct scene_conn scene_connect(const struct scene_conn *upstream)
{
	struct scene_conn conn = {0};

	scene_note(upstream, EVENT_ESTABLISHED);
	add_open(&conn, SIDE_INNER, 8080)->upstream = upstream->id;
	return conn;
}

void scene_accept(struct scene_conn *conn, uint32_t pid)
{
	own(conn, pid, EVENT_ACCEPTED);
}

void scene_note(const struct scene_conn *conn, enum event_type type)
{
	add(type, conn->id,
	    type == EVENT_ESTABLISHED ? sizeof(struct established_event)
				      : sizeof(struct event_head));
}

void scene_packet(struct scene_conn *conn, const char *text)
{
	struct packet_event *event = add(EVENT_PACKET, conn->id, sizeof(*event));

	event->seq = conn->sent;
	event->length = strlen(text);
	conn->sent += event->length;
}

static struct io_event *add_io(struct scene_conn *conn, enum event_type type, const char *text)
{
	size_t length = strlen(text);
	struct io_event *event = add(type, conn->id, sizeof(*event) + length);
	uint64_t *offset = &conn->offset[type == EVENT_WRITE];

	event->head.flags = EVENT_CAPTURED;
	event->thread = conn->pid;
	event->offset = *offset;
	event->length = length;
	event->read_seq = conn->read += type == EVENT_READ ? length : 0;
	*offset += length;
	memcpy(event + 1, text, event->length);
	return event;
}

void scene_read(struct scene_conn *conn, const char *text)
{
	add_io(conn, EVENT_READ, text);
}

struct io_event *scene_write(struct scene_conn *conn, const char *text)
{
	return add_io(conn, EVENT_WRITE, text);
}

void scene_probe(uint32_t pid, enum probe_kind kind, const char *id)
{
	size_t length = id ? strlen(id) : 0;
	struct probe_event *event = add(EVENT_PROBE, 0, sizeof(*event) + length);

	event->head.flags = EVENT_USDT | (id ? EVENT_HAS_ID : 0);
	event->thread = event->tgid = pid;
	event->kind = kind;
	event->id_length = length;
	if (id)
		memcpy(event + 1, id, event->id_length);
}

static int64_t no_offset(void *context, uint64_t mono_ns)
{
	return 0;
}

static void keep(void *context, const struct record *record)
{
	assert(scene.record_count < SCENE_RECORDS_MAX);
	scene.records[scene.record_count++] = *record;
}

static void ignore(const char *message)
{
}

void scene_open(struct timeline_options options)
{
	const struct provider_route route = {.id = "form:id"};
	char error[256];

	options.host = "test";
	options.wall_offset_ns = no_offset;
	options.emit = options.emit ?: keep;
	options.providers = providers = provider_set_new(&route, 1, ignore, error, sizeof(error));
	timeline = timeline_new(&options);
	scene.record_count = ticked_mono_ns = 0;
}

void scene_feed(void)
{
	for (size_t i = 0; i < scene.event_count; i++) {
		uint64_t mono_ns = scene.events[i].head.mono_ns;

		if (mono_ns > ticked_mono_ns + 25000000)
			timeline_tick(timeline, ticked_mono_ns = mono_ns - 1);
		timeline_event(timeline, scene.events[i].bytes, scene.events[i].size);
	}
	scene.event_count = 0;
}

void scene_tell(const struct tenant_news *news)
{
	scene_feed();
	timeline_tenant(timeline, news);
}

uint64_t scene_awaits_until(void)
{
	const struct scene_event *last = &scene.events[scene.event_count - 1];

	return timeline_awaits_until(timeline, last->bytes, last->size);
}

struct timeline_horizon scene_horizon(void)
{
	scene_feed();
	timeline_tick(timeline, scene.now_us * 1000 + 999);
	return timeline_horizon(timeline);
}

const struct open_callbacks *scene_look(enum scope scope)
{
	static struct open_callback list[OPEN_LISTED_MAX];
	static struct open_callbacks open;
	static struct sorter sorter;

	scene_feed();
	timeline_tick(timeline, scene.now_us * 1000 + 999);
	timeline_look(timeline, &(struct open_judge){scope, &sorter}, list, &open);
	return &open;
}

struct timeline_usage scene_usage(void)
{
	scene_feed();
	return timeline_usage(timeline);
}

void scene_close(void)
{
	timeline_finish(timeline, scene.now_us * 1000 + 999);
	scene.unbound_probes = timeline_unbound_probes(timeline);
	timeline_free(timeline);
	provider_set_free(providers);
}

void scene_play(struct timeline_options options)
{
	scene_open(options);
	scene_feed();
	scene_close();
}

size_t scene_count(enum record_type type)
{
	size_t count = 0;

	for (size_t i = 0; i < scene.record_count; i++)
		count += scene.records[i].type == type;
	return count;
}

const struct record *scene_record(enum record_type type, size_t index)
{
	const struct record *record = scene.records;

	assert(index < scene_count(type));
	while (record->type != type || index--)
		record++;
	return record;
}
