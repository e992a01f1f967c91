#include "clock/reference.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/time.h"
#include "clock/lookup.h"

#define ANSWER_TIMEOUT_MS 2000
#define STALE_PACKETS_MAX 64

struct reference {
	const char *name;
	char text[NI_MAXHOST]; /* the name, cut into the next two */
	const char *host, *port;
	struct lookup lookup;
	size_t current;
	int resolver; /* the channel to it, or -1 */
	struct sntp_exchange exchange;
};

/* Cuts `text` in place. Returns the host, or NULL if it is not HOST[:PORT]. */
static char *split_name(char *text, const char **port)
{
	char *colon = strrchr(text, ':');
	char *end = text + strlen(text);

	*port = "123";
	if (colon && (colon == strchr(text, ':') || (colon > text && colon[-1] == ']'))) {
		long number = strtol(colon + 1, &end, 10);

		if (*end || number < 1 || number > UINT16_MAX)
			return NULL;
		*port = colon + 1;
		end = colon;
		*end = '\0';
	}
	if (*text == '[' && end[-1] == ']') {
		end[-1] = '\0';
		text++;
	}
	return *text ? text : NULL;
}

struct reference *reference_open(const char *name, char *error, size_t error_size)
{
	struct reference *reference = memory_checked(calloc(1, sizeof(*reference)));
	int failure = 0;

	reference->name = name;
	reference->resolver = -1;
	snprintf(reference->text, sizeof(reference->text), "%s", name);
	reference->host = split_name(reference->text, &reference->port);
	if (!reference->host)
		snprintf(error, error_size, "--ntp cannot be '%s'; give HOST or HOST:PORT", name);
	else if ((failure = lookup_run(&reference->lookup, reference->host, reference->port)))
		snprintf(error, error_size,
			 "cannot resolve the time server %s: %s; check --ntp, or give an address",
			 reference->host,
			 access(_PATH_RESCONF, F_OK) ? "this host has no " _PATH_RESCONF
						     : gai_strerror(failure));
	else
		return reference;
	free(reference);
	return NULL;
}

struct reference *reference_open_lasting(const char *name, char *error, size_t error_size)
{
	struct reference *reference = reference_open(name, error, error_size);

	/* An address never changes. Only one of IPv6 has a colon. */
	if (!reference || strchr(reference->host, ':') ||
	    inet_aton(reference->host, &(struct in_addr){0}))
		return reference;
	reference->resolver = lookup_start_resolver(reference->host, reference->port);
	if (reference->resolver >= 0)
		return reference;
	snprintf(error, error_size,
		 "cannot start a process to resolve %s: %s; check the limit on processes, or give "
		 "--ntp an address",
		 reference->host, strerror(errno));
	reference_close(reference);
	return NULL;
}

void reference_close(struct reference *reference)
{
	if (!reference)
		return;
	/* A process that was forked later may hold a copy, so closing alone would not end it. */
	if (reference->resolver >= 0) {
		shutdown(reference->resolver, SHUT_RDWR);
		close(reference->resolver);
	}
	lookup_close(&reference->lookup);
	free(reference);
}

void reference_look_up(const struct reference *reference)
{
	if (reference->resolver >= 0)
		lookup_ask(reference->resolver);
}

/* The address whose turn it is keeps its turn, if the name still has it. */
static void take_lookups(struct reference *reference)
{
	struct lookup *old = &reference->lookup, fresh;

	while (reference->resolver >= 0 && lookup_take(&fresh, reference->resolver)) {
		size_t current = fresh.count - 1;

		while (current &&
		       memcmp(&fresh.addresses[current], &old->addresses[reference->current],
			      sizeof(*fresh.addresses)) != 0)
			current--;
		lookup_close(old);
		*old = fresh;
		reference->current = current;
	}
}

const char *reference_name(const struct reference *reference)
{
	return reference->name;
}

int reference_ask(struct reference *reference)
{
	take_lookups(reference);

	struct sntp_exchange *exchange = &reference->exchange;
	int fd = reference->lookup.sockets[reference->current];
	uint8_t packet[SNTP_PACKET_SIZE];

	if (!reference->lookup.count)
		return -1;
	/* A late answer or an ICMP error may be left from the last request. */
	for (int i = 0; i < STALE_PACKETS_MAX; i++)
		if (recv(fd, packet, sizeof(packet), 0) < 0 && errno == EAGAIN)
			break;
	if (getrandom(&exchange->nonce, sizeof(exchange->nonce), GRND_NONBLOCK) < 0)
		return -1;
	sntp_write_request(packet, exchange->nonce);
	exchange->sent_ns = time_now_ns(CLOCK_REALTIME);
	return send(fd, packet, sizeof(packet), 0) < 0 ? -1 : fd;
}

enum sntp_result reference_read(struct reference *reference, struct sntp_sample *sample)
{
	uint8_t packet[SNTP_PACKET_SIZE];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
	struct msghdr message = {.msg_iov = &(struct iovec){packet, sizeof(packet)},
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	ssize_t size = recvmsg(reference->lookup.sockets[reference->current], &message, 0);
	struct timespec arrival;

	if (size < 0)
		return errno == EAGAIN ? SNTP_SILENT : SNTP_UNREACHABLE;

	struct cmsghdr *stamp = CMSG_FIRSTHDR(&message);

	if (stamp && stamp->cmsg_type == SCM_TIMESTAMPNS)
		memcpy(&arrival, CMSG_DATA(stamp), sizeof(arrival));
	else
		clock_gettime(CLOCK_REALTIME, &arrival);
	reference->exchange.received_ns = arrival.tv_sec * 1000000000LL + arrival.tv_nsec;
	return sntp_read_reply(packet, size, &reference->exchange, sample);
}

bool reference_next_address(struct reference *reference)
{
	if (++reference->current >= reference->lookup.count)
		reference->current = 0;
	return reference->current;
}

static enum sntp_result measure_one(struct reference *reference, struct sntp_sample *sample)
{
	struct pollfd answer = {.fd = reference_ask(reference), .events = POLLIN};
	int64_t deadline_ms = time_now_us(CLOCK_MONOTONIC) / MS_US + ANSWER_TIMEOUT_MS;
	enum sntp_result result = answer.fd < 0 ? SNTP_UNREACHABLE : SNTP_SILENT;

	while (result == SNTP_SILENT || result == SNTP_FOREIGN) {
		int64_t left_ms = deadline_ms - time_now_us(CLOCK_MONOTONIC) / MS_US;

		if (left_ms <= 0 || poll(&answer, 1, (int)left_ms) <= 0)
			break;
		result = reference_read(reference, sample);
	}
	return result;
}

enum sntp_result reference_measure(struct reference *reference, struct sntp_sample *sample)
{
	enum sntp_result result;

	do
		result = measure_one(reference, sample);
	while (result != SNTP_MEASURED && reference_next_address(reference));
	return result;
}
