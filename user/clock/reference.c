#include "clock/reference.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/time.h"

#define ADDRESSES_MAX 4
#define ANSWER_TIMEOUT_MS 2000
#define STALE_PACKETS_MAX 64

struct reference {
	const char *name;
	int sockets[ADDRESSES_MAX]; /* connected, one to each address that has a route */
	size_t socket_count, current;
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

static void add_socket(struct reference *reference, const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	/* With the kernel's time of arrival, a busy collector adds nothing to the round trip. */
	setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
	if (connect(fd, address->ai_addr, address->ai_addrlen))
		close(fd);
	else
		reference->sockets[reference->socket_count++] = fd;
}

struct reference *reference_open(const char *name, char *error, size_t error_size)
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV}, *found;
	char text[NI_MAXHOST];
	const char *port;

	snprintf(text, sizeof(text), "%s", name);

	const char *host = split_name(text, &port);

	if (!host) {
		snprintf(error, error_size, "--ntp cannot be '%s'; give HOST or HOST:PORT", name);
		return NULL;
	}

	int failure = getaddrinfo(host, port, &hints, &found);

	if (failure) {
		snprintf(error, error_size,
			 "cannot resolve the time server %s: %s; check --ntp, or give an address",
			 host, gai_strerror(failure));
		return NULL;
	}

	struct reference *reference = memory_checked(calloc(1, sizeof(*reference)));

	reference->name = name;
	for (const struct addrinfo *address = found;
	     address && reference->socket_count < ADDRESSES_MAX; address = address->ai_next)
		add_socket(reference, address);
	freeaddrinfo(found);
	return reference;
}

void reference_close(struct reference *reference)
{
	for (size_t i = 0; reference && i < reference->socket_count; i++)
		close(reference->sockets[i]);
	free(reference);
}

const char *reference_name(const struct reference *reference)
{
	return reference->name;
}

int reference_ask(struct reference *reference)
{
	struct sntp_exchange *exchange = &reference->exchange;
	int fd = reference->sockets[reference->current];
	uint8_t packet[SNTP_PACKET_SIZE];

	if (!reference->socket_count)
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
	ssize_t size = recvmsg(reference->sockets[reference->current], &message, 0);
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
	if (++reference->current >= reference->socket_count)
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
