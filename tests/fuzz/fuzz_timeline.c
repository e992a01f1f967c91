/*
 * The event stream. Each four bytes of input choose an event on one of a few connections, so that
 * whole callbacks are within reach; one choice passes the bytes that follow as they are. Each input
 * is played with looks at the open callbacks and without, and must give the same records. Half
 * of the inputs get room for only a few connections.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bpf/calls_event.h"
#include "bpf/events.h"
#include "bpf/process_events.h"
#include "bpf/turn_event.h"
#include "record/json.h"
#include "timeline/timeline.h"

#define CONNS 8
#define RAW 15

static const char *const texts[16] = {
	"POST /a HTTP/1.1\r\nContent-Length: 4\r\n\r\nid=1",
	"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n",
	"POST /b HTTP/1.1\r\nX: y\r\nContent-Length: 4\r\n\r\nid=1",
	"HTTP/1.1 502 No\r\nContent-Length: 0\r\n\r\n",
	"POST /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n",
	"HTTP/1.1 100 Continue\r\n\r\n",
	"id=1",
	"HTTP/1.0 200 OK\r\n\r\nuntil the close",
	"GET / HTTP/1.1\r\n\r\n",
	"HTTP/1.1 101 Upgrade\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n",
	"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n",
	"\x16\x03\x01\x01\x01\x01",
	"P",
	"POST /a HTTP/1.1\r\nContent-Length: 900000\r\n\r\n",
	"POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nid=1\r\n",
	"0\r\n\r\n",
};

union event {
	struct event_head head;
	struct open_event open;
	struct owner_event owner;
	struct packet_event packet;
	struct probe_event probe;
	struct wait_event wait;
	struct worker_event worker;
	struct turn_event turn;
	struct wire_event wire;
	struct call_event call;
	struct io_event io;
	uint8_t bytes[sizeof(struct io_event) + 256];
};

struct kernel {
	uint64_t mono_ns, offsets[CONNS][2];
	uint32_t lost;
};

static void check(const struct record *record)
{
	const struct callback *callback = &record->callback;
	int64_t sum_us = 0, handler_us = 0;

	if (record->type != RECORD_CALLBACK)
		return;
	for (int i = 0; i < SEGMENT_COUNT; i++) {
		assert(callback->segment_us[i] == NUMBER_NULL || callback->segment_us[i] >= 0);
		sum_us += callback->segment_us[i] == NUMBER_NULL ? 0 : callback->segment_us[i];
	}
	assert(sum_us == callback->total_us && callback->hop_count <= RECORD_HOPS_MAX);
	if (callback->handler_us[0] == NUMBER_NULL)
		return;
	for (int i = 0; i < HANDLER_PART_COUNT; i++)
		handler_us += callback->handler_us[i];
	assert(handler_us == callback->segment_us[SEGMENT_HANDLER]);
}

/* The context is a hash of the records so far. */
static void take_record(void *context, const struct record *record)
{
	static char line[RECORD_JSON_MAX];
	uint64_t *hash = context;

	check(record);
	*hash = XXH3_64bits_withSeed(line, record_to_json(record, line), *hash);
}

static void look(struct timeline *timeline, enum scope scope)
{
	static struct open_callback list[OPEN_LISTED_MAX];
	static struct sorter sorter;
	struct open_callbacks open;
	int64_t count = 0;

	timeline_look(timeline, &(struct open_judge){scope, &sorter}, list, &open);
	for (int stage = 0; stage < SEGMENT_COUNT; stage++) {
		assert(open.overdue_in[stage] >= 0 &&
		       open.overdue_in[stage] <= open.count_in[stage]);
		count += open.count_in[stage];
	}
	assert(count == open.count && (int64_t)open.listed == MIN(count, OPEN_LISTED_MAX));
	for (const struct open_callback *each = list; each < list + open.listed; each++) {
		check(&each->record);
		assert(each->now.us >= 0 && each->now.us <= each->stage_us);
		assert(each->stage_us <= each->record.callback.total_us);
		assert(each == list ||
		       strcmp(each->record.callback.id, each[-1].record.callback.id) != 0);
	}
}

static int64_t wall_offset_ns(void *context, uint64_t mono_ns)
{
	return 1800000000000000123;
}

static void ignore(const char *message)
{
}

/* Bytes that cannot be read are one TLS record, of a size that means something. */
static size_t fill_record(uint8_t *bytes, int choice)
{
	static const uint8_t records[16][2] = {
		{22, 60}, {22, 40}, {20, 1},  {21, 26}, {23, 53},  {23, 85},  {23, 19},	 {23, 26},
		{23, 42}, {23, 81}, {23, 60}, {23, 22}, {23, 120}, {23, 150}, {23, 250}, {99, 9},
	};
	/* Enough of a ClientHello to say that it can resume. */
	static const uint8_t hello[60] = {1, 0, 0, 56, 3, 3, [43] = 4, 0, 45};
	const uint8_t *record = records[choice];

	memcpy(bytes, (uint8_t[]){record[0], 3, 3, 0, record[1]}, 5);
	if (!choice)
		memcpy(bytes + 5, hello, sizeof(hello));
	return 5 + record[1];
}

static void fill_io(union event *event, struct kernel *kernel, int conn, const uint8_t *choice)
{
	uint64_t *offset = &kernel->offsets[conn][event->head.type == EVENT_WRITE];
	const char *text = texts[choice[2] & 15];

	event->head.flags = (choice[2] & 0x30) == 0x30 ? 0 : EVENT_CAPTURED;
	event->head.flags |= (choice[2] & 0xc0) == 0xc0 ? EVENT_DECRYPTED : 0;
	event->head.flags |= (choice[2] & 0xe0) == 0xa0 ? EVENT_OPAQUE : 0;
	event->io.thread = choice[1] >> 7;
	event->io.offset = *offset;
	event->io.length = strlen(text);
	memcpy(&event->io + 1, text, event->io.length);
	if (event->head.flags & EVENT_OPAQUE)
		event->io.length = fill_record((uint8_t *)(&event->io + 1), choice[2] & 15);
	*offset += event->io.length;
	event->io.read_seq = kernel->offsets[conn][0];
}

static void make(union event *event, struct kernel *kernel, const uint8_t *choice)
{
	int conn = choice[1] % CONNS;

	kernel->mono_ns +=
		choice[3] < 250 ? choice[3] * 10001ULL : (1ULL << 29) << 2 * (choice[3] - 250);
	kernel->lost += choice[0] >> 4 == 15;
	event->head = (struct event_head){kernel->mono_ns, conn + 1,	   kernel->lost,
					  choice[2],	   choice[0] & 15, 0};
	/* Four bits cannot name every type, so the later ones share a number. */
	if (event->head.type == EVENT_WAIT)
		event->head.type += (choice[0] >> 4) % (EVENT_TYPE_COUNT - EVENT_WAIT);
	event->head.flags |= choice[2] & 3 ? 0 : choice[2] << 8 & (EVENT_HOLE | EVENT_UNHEARD);
	if (event->head.type == EVENT_OPEN) {
		event->open.side = conn % SIDE_COUNT;
		event->open.upstream = conn;
		event->open.tenant = choice[3] & 3;
		event->open.syn_mono_ns = kernel->mono_ns - choice[2] * 1000;
		event->open.server.is_unix = choice[2] >> 7;
		memset(kernel->offsets[conn], 0, sizeof(kernel->offsets[conn]));
	} else if (event->head.type == EVENT_OWNER) {
		event->owner.tgid = choice[2] >> 6;
		event->owner.tenant = choice[3] & 3;
		event->owner.is_proxy = event->owner.tgid < 2;
	} else if (event->head.type == EVENT_READ || event->head.type == EVENT_WRITE) {
		fill_io(event, kernel, conn, choice);
	} else if (event->head.type == EVENT_PACKET) {
		event->packet.seq =
			kernel->offsets[conn][0] + (choice[2] & 3) + (choice[1] >> 3) * 100;
		event->packet.length = choice[2];
	} else if (event->head.type == EVENT_PROBE) {
		event->head.flags = choice[2] & 4 ? EVENT_HAS_ID : 0;
		event->probe.tgid = choice[2] >> 6;
		event->probe.kind = choice[2] & 3;
		event->probe.id_length = 1;
		*(char *)(&event->probe + 1) = '1';
	} else if (event->head.type == EVENT_WAIT) {
		event->wait.tgid = choice[2] >> 6;
		event->wait.wait = choice[2] & 3;
		event->wait.server.port = 5432;
	} else if (event->head.type == EVENT_CALL) {
		event->head.conn = 0;
		event->call.tgid = choice[2] >> 6;
		event->call.thread = choice[1] >> 7;
		event->call.socket = conn + 1;
		event->call.peer.port = 5432 + conn % 2;
		event->call.news = choice[2] & 7;
		event->call.sleep = choice[2] >> 3 & 3;
	} else if (event->head.type == EVENT_WORKER) {
		event->worker.tgid = choice[2] >> 6;
		event->worker.thread = choice[1] >> 7;
		event->worker.news = choice[2] & 7;
	} else if (event->head.type == EVENT_TURN) {
		event->turn.tgid = choice[2] >> 6;
		event->turn.thread = choice[1] >> 7;
		event->turn.from_mono_ns = event->turn.turn_mono_ns =
			kernel->mono_ns - choice[3] * 100000ULL;
		event->turn.cause = (struct turn_request){conn + 1, kernel->mono_ns};
		event->turn.closer = choice[2] & 7;
		event->turn.had_timer = choice[2] & 8;
		event->turn.is_crowd = choice[2] & 16;
	} else if (event->head.type == EVENT_WIRE) {
		event->wire.news = choice[2] & 3;
		event->wire.age_ns = (choice[2] >> 2) * 100000ULL;
	}
}

/* Returns a hash of the records. */
static uint64_t play(const uint8_t *data, size_t size, bool takes_looks)
{
	static struct kernel_shared shared;
	static struct provider_set *providers;
	const struct provider_route route = {.id = "form:id"};
	struct kernel kernel = {.mono_ns = 1000000000};
	uint64_t hash = 0;
	char error[256];

	if (!providers)
		providers = provider_set_new(&route, 1, ignore, error, sizeof(error));
	struct timeline_options options = {
		.host = "fuzz",
		.has_entry_probe = size & 1,
		.has_done_probe = size & 2,
		.has_id_probe = true,
		.admits_only_some = size & 4,
		.providers = providers,
		.shared = &shared,
		.wall_offset_ns = wall_offset_ns,
		.context = &hash,
		.emit = take_record,
	};
	struct timeline *timeline = timeline_new(&options);

	if (size & 8) {
		options.bytes_max = timeline_usage(timeline).bytes + 2048 * (1 + size / 16 % 8);
		options.all_requests = size & 128;
		timeline_free(timeline);
		timeline = timeline_new(&options);
	}

	for (size_t at = 0; at + 4 <= size; at += 4) {
		union event event = {.bytes = {0}};
		size_t length = sizeof(event);

		if ((data[at] & 15) == RAW) {
			length = data[at + 1] < size - at - 4 ? data[at + 1] : size - at - 4;
			memcpy(event.bytes, data + at + 4, length);
			at += length;
		} else {
			make(&event, &kernel, data + at);
		}
		if (!event.head.type) {
			timeline_tick(timeline, kernel.mono_ns);
			timeline_horizon(timeline);
			timeline_tenant(timeline,
					&(struct tenant_news){
						.key = data[at] >> 4 & 3,
						.gone_mono_ns = data[at] & 64 ? kernel.mono_ns : 0,
						.is_admitted = data[at] & 128,
						.container.name = "app"});
		}
		timeline_event(timeline, &event, length);
		if (takes_looks && at % 3 == 0)
			look(timeline, at % 8 ? SCOPE_ALL : size % SCOPE_COUNT);
	}
	timeline_finish(timeline, kernel.mono_ns);
	timeline_free(timeline);
	return hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t with_looks = play(data, size, true), without = play(data, size, false);

	assert(with_looks == without);
	return 0;
}
