#include "metrics/server.h"

#include <errno.h>
#include <event2/event.h>
#include <llhttp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

#define SCRAPERS_MAX 32
#define REQUEST_MAX 8192
#define LISTEN_BACKLOG 64
#define PAGE_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The pause after each accept, which caps the time that a flood can take from tracing. */
static const struct timeval accept_pause = {.tv_usec = 10000};
static const struct timeval scraper_patience = {.tv_sec = 10};

struct scraper {
	struct metrics_server *server;
	struct event *event; /* NULL in a free slot */
	llhttp_t parser;
	size_t received;
	char target[16];
	size_t target_length;
	char *reply;
	size_t reply_length, sent;
};

struct metrics_server {
	struct event_base *base;
	int listen_fd;
	struct event *listening, *resting;
	llhttp_settings_t settings;
	metrics_page_writer *write_page;
	metrics_checker *checker; /* or NULL */
	void *context;
	unsigned next_slot;
	struct scraper scrapers[SCRAPERS_MAX];
};

static void drop(struct scraper *scraper)
{
	if (!scraper->event)
		return;

	int fd = event_get_fd(scraper->event);

	event_free(scraper->event);
	close(fd);
	free(scraper->reply);
	*scraper = (struct scraper){0};
}

static void on_writable(int fd, short what, void *context)
{
	struct scraper *scraper = context;
	ssize_t count = send(fd, scraper->reply + scraper->sent,
			     scraper->reply_length - scraper->sent, MSG_NOSIGNAL);

	if (count > 0)
		scraper->sent += count;
	if (what & EV_TIMEOUT || scraper->sent == scraper->reply_length ||
	    (count < 0 && errno != EAGAIN))
		drop(scraper);
}

static bool asks_for(const struct scraper *scraper, const char *path)
{
	return strcspn(scraper->target, "?") == strlen(path) &&
	       !strncmp(scraper->target, path, strlen(path));
}

static const char *refuse(FILE *out, const char *status)
{
	fputs("hooklag serves GET /metrics\n", out);
	return status;
}

/* Writes the body of the answer to a whole request, and returns its status. */
static const char *answer(const struct scraper *scraper, FILE *out)
{
	const struct metrics_server *server = scraper->server;
	bool is_readiness = asks_for(scraper, "/readyz");
	bool is_check = server->checker && (is_readiness || asks_for(scraper, "/healthz"));

	if (!is_check && !asks_for(scraper, "/metrics"))
		return refuse(out, "404 Not Found");
	if (scraper->parser.method != HTTP_GET && scraper->parser.method != HTTP_HEAD)
		return refuse(out, "405 Method Not Allowed");
	if (!is_check) {
		server->write_page(server->context, out);
		return "200 OK";
	}

	const char *problem =
		server->checker(server->context, is_readiness ? HEALTH_READY : HEALTH_ALIVE);

	fprintf(out, "%s\n", problem ? problem : "ok");
	return problem ? "503 Service Unavailable" : "200 OK";
}

static bool compose_reply(struct scraper *scraper, const char *refusal)
{
	char *page = NULL;
	size_t page_length = 0;
	FILE *out = open_memstream(&page, &page_length);
	int length = -1;

	if (!out)
		return false;

	const char *status = refusal ? refuse(out, refusal) : answer(scraper, out);

	if (!fclose(out))
		length = asprintf(&scraper->reply,
				  "HTTP/1.1 %s\r\nContent-Type: " PAGE_TYPE "\r\n"
				  "X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\n"
				  "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
				  status, page_length,
				  scraper->parser.method == HTTP_HEAD ? "" : page);
	free(page);
	if (length < 0)
		scraper->reply = NULL;
	scraper->reply_length = length;
	return length >= 0;
}

static void reply(struct scraper *scraper, int fd, const char *refusal)
{
	event_del(scraper->event);
	event_assign(scraper->event, scraper->server->base, fd, EV_WRITE | EV_PERSIST, on_writable,
		     scraper);
	if (!compose_reply(scraper, refusal) || event_add(scraper->event, &scraper_patience))
		drop(scraper);
}

static void on_readable(int fd, short what, void *context)
{
	struct scraper *scraper = context;
	char data[REQUEST_MAX];
	ssize_t count = recv(fd, data, sizeof(data), 0);

	if (count < 0 && errno == EAGAIN && !(what & EV_TIMEOUT))
		return;
	if (count <= 0) {
		drop(scraper);
		return;
	}
	scraper->received += count;

	llhttp_errno_t state = llhttp_execute(&scraper->parser, data, count);

	if (state == HPE_PAUSED)
		reply(scraper, fd, NULL);
	else if (state != HPE_OK)
		reply(scraper, fd, "400 Bad Request");
	else if (scraper->received >= REQUEST_MAX)
		reply(scraper, fd, "431 Request Header Fields Too Large");
}

static int on_target(llhttp_t *parser, const char *data, size_t length)
{
	struct scraper *scraper = parser->data;
	size_t room = sizeof(scraper->target) - 1 - scraper->target_length;
	size_t kept = length < room ? length : room;

	memcpy(scraper->target + scraper->target_length, data, kept);
	scraper->target_length += kept;
	return HPE_OK;
}

static int on_request_end(llhttp_t *parser)
{
	(void)parser;
	return HPE_PAUSED;
}

/* Slots are used in turn, so idle connections are pushed out and cannot lock a scraper out. */
static void admit(struct metrics_server *server, int fd)
{
	struct scraper *scraper = &server->scrapers[server->next_slot++ % SCRAPERS_MAX];

	drop(scraper);
	scraper->server = server;
	llhttp_init(&scraper->parser, HTTP_REQUEST, &server->settings);
	scraper->parser.data = scraper;
	scraper->event = event_new(server->base, fd, EV_READ | EV_PERSIST, on_readable, scraper);
	if (!scraper->event)
		close(fd);
	else if (event_add(scraper->event, &scraper_patience))
		drop(scraper);
}

static void on_connection(int listen_fd, short what, void *context)
{
	struct metrics_server *server = context;
	int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)what;
	if (fd >= 0)
		admit(server, fd);
	event_add(server->resting, &accept_pause);
}

static void on_rested(int fd, short what, void *context)
{
	struct metrics_server *server = context;

	(void)fd;
	(void)what;
	event_add(server->listening, NULL);
}

static int listen_at(const struct addrinfo *found)
{
	const int on = 1;
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, LISTEN_BACKLOG)) {
		int cause = errno;

		close(fd);
		return -cause;
	}
	return fd;
}

static struct addrinfo *resolve(const char *address)
{
	const struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
				       .ai_socktype = SOCK_STREAM};
	const char *colon = strrchr(address, ':');
	struct addrinfo *found;
	char name[NI_MAXHOST], *end;

	if (!colon)
		return NULL;

	long port = strtol(colon + 1, &end, 10);
	int bracketed = address[0] == '[' && colon[-1] == ']';

	if (*end || port < 1 || port > UINT16_MAX)
		return NULL;
	snprintf(name, sizeof(name), "%.*s", (int)(colon - address) - 2 * bracketed,
		 address + bracketed);
	return getaddrinfo(*name ? name : NULL, colon + 1, &hints, &found) ? NULL : found;
}

static int listen_on(const char *address, char *error, size_t error_size)
{
	struct addrinfo *found = resolve(address);

	if (!found) {
		snprintf(
			error, error_size,
			"--metrics cannot be '%s'; give an address and a port, such as 127.0.0.1:9464",
			address);
		return -EINVAL;
	}

	int fd = listen_at(found);

	freeaddrinfo(found);
	if (fd < 0)
		snprintf(
			error, error_size,
			"cannot serve metrics on %s: %s; give --metrics a free port on an address of this host",
			address, strerror(-fd));
	return fd;
}

struct metrics_server *metrics_server_open(struct event_base *base, const char *address,
					   metrics_page_writer *write_page, void *context,
					   char *error, size_t error_size)
{
	int fd = listen_on(address, error, error_size);

	if (fd < 0)
		return NULL;

	struct metrics_server *server = memory_checked(calloc(1, sizeof(*server)));

	server->base = base;
	server->listen_fd = fd;
	server->write_page = write_page;
	server->context = context;
	server->settings.on_url = on_target;
	server->settings.on_message_complete = on_request_end;
	server->listening = event_new(base, fd, EV_READ, on_connection, server);
	server->resting = evtimer_new(base, on_rested, server);
	if (server->listening && server->resting && !event_add(server->listening, NULL))
		return server;
	metrics_server_close(server);
	snprintf(error, error_size, "cannot serve metrics: out of memory");
	return NULL;
}

void metrics_server_check(struct metrics_server *server, metrics_checker *checker)
{
	server->checker = checker;
}

void metrics_server_close(struct metrics_server *server)
{
	for (size_t i = 0; i < SCRAPERS_MAX; i++)
		drop(&server->scrapers[i]);
	if (server->listening)
		event_free(server->listening);
	if (server->resting)
		event_free(server->resting);
	close(server->listen_fd);
	free(server);
}
