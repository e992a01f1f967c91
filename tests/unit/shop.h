/* Steps of a scene in which a shop's other traffic shares the port with callbacks. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "tests/unit/hanging.h"

#define SHOP_APP 200
#define SHOP_OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define SHOP_STREAM_HEAD "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
#define SHOP_CHUNK "3\r\n:\n\n\r\n"
#define SHOP_LAST_CHUNK "0\r\n\r\n"

/* A sender's connection to the proxy, and the proxy's to the app. */
struct line {
	struct scene_conn edge;
	struct way way;
};

static inline const char *shop_notice(int number)
{
	static char text[128];

	snprintf(text, sizeof(text), "POST /pay HTTP/1.1\r\nContent-Length: 9\r\n\r\nid=%06d",
		 number % 1000000);
	return text;
}

static inline const char *shop_get(int number)
{
	static char text[160];

	snprintf(text, sizeof(text),
		 "GET /events HTTP/1.1\r\nHost: shop\r\nCookie: %d\r\nUser-Agent: b\r\n"
		 "Accept: text/event-stream\r\nCache-Control: no-cache\r\n\r\n",
		 number);
	return text;
}

static inline struct line shop_open(uint32_t pid, const char *request)
{
	struct line line = {.edge = receive(SCENE_PROXY, request)};

	line.way = forward(pid, request);
	return line;
}

/* Another request on the same connections. */
static inline void shop_ask(struct line *line, const char *request)
{
	scene_packet(&line->edge, request);
	scene_read(&line->edge, request);
	scene_write(&line->way.upstream, request);
	scene_read(&line->way.inner, request);
	scene.now_us += 10;
}

static inline void shop_answer(struct line *line, const char *text)
{
	scene_write(&line->way.inner, text);
	scene_read(&line->way.upstream, text);
	scene_write(&line->edge, text);
	scene.now_us += 10;
}

static inline struct line shop_stream(uint32_t pid, int number)
{
	struct line line = shop_open(pid, shop_get(number));

	shop_answer(&line, SHOP_STREAM_HEAD SHOP_CHUNK);
	scene_feed();
	return line;
}

/* One HTTP/2 frame of under 256 bytes, as a read or a write. */
static inline void shop_frame(struct scene_conn *conn, bool is_read, uint8_t type, uint8_t flags,
			      uint8_t stream, const char *content)
{
	size_t length = strlen(content);
	char text[9 + 256] = "---------";

	mempcpy(text + 9, content, length);
	if (is_read)
		scene_read(conn, text);
	else
		scene_write(conn, text);
	memcpy(scene.events[scene.event_count - 1].bytes + sizeof(struct io_event),
	       (uint8_t[]){0, 0, length, type, flags, 0, 0, 0, stream}, 9);
}

enum {
	SHOP_DATA,
	SHOP_HEADERS,
	SHOP_PING = 6,
	SHOP_END_STREAM = 1,
	SHOP_END_HEADERS = 4
};

/* It has had one page from `pid`. Its table then holds the path /pay at index 64, and two more. */
static inline struct scene_conn shop_http2(uint32_t pid)
{
	struct scene_conn conn = receive(pid, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");

	shop_frame(&conn, true, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, 1,
		   "\x82\x87\x44\x04/pay\x41\x10shop.example.com\x7a\x65"
		   "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
		   "Chrome/120.0.0.0 Safari/537.36");
	shop_frame(&conn, false, SHOP_HEADERS, SHOP_END_STREAM | SHOP_END_HEADERS, 1,
		   "\x88\x76\x05nginx\x5f\x09text/html\x61\x1dThu, 01 Jan 2026 00:00:00 GMT");
	scene_feed();
	return conn;
}
