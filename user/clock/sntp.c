#include "clock/sntp.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/array.h"

#define NS_PER_S 1000000000LL
#define SECONDS_FROM_1900_TO_1970 2208988800LL
#define VERSION 4
#define MODE_CLIENT 3
#define MODE_SERVER 4
#define LEAP_UNSYNCED 3
#define STRATUM_MAX 15
/* RFC 5905's MAXDISP: a server this far from its own source counts as unsynchronised. */
#define ROOT_DISTANCE_MAX_US 16e6
/* A server's clock may be coarse, and then its two times can span more than the round trip. */
#define ROUND_TRIP_SLACK_US 1000

struct packet {
	uint8_t leap_version_mode, stratum, poll, precision;
	uint32_t root_delay, root_dispersion; /* seconds, 16.16 */
	char reference_id[4];
	uint64_t reference, origin, receive, transmit; /* seconds since 1900, 32.32 */
};

_Static_assert(sizeof(struct packet) == SNTP_PACKET_SIZE, "the struct is the wire format");

void sntp_write_request(uint8_t packet[SNTP_PACKET_SIZE], uint64_t nonce)
{
	struct packet request = {.leap_version_mode = VERSION << 3 | MODE_CLIENT,
				 .transmit = htobe64(nonce)};

	memcpy(packet, &request, sizeof(request));
}

static uint64_t ntp_time(int64_t wall_ns)
{
	return ((uint64_t)(wall_ns / NS_PER_S + SECONDS_FROM_1900_TO_1970) << 32) +
	       ((uint64_t)(wall_ns % NS_PER_S) << 32) / NS_PER_S;
}

/* The difference wraps, so it is right across 2036 for clocks within 68 years of each other. */
static double span_us(uint64_t from, uint64_t to)
{
	return (double)(int64_t)(to - from) * 1e6 / 0x1p32;
}

static enum sntp_result read_kiss(const char code[4])
{
	if (!memcmp(code, "DENY", 4) || !memcmp(code, "RSTR", 4))
		return SNTP_DENIED;
	return memcmp(code, "RATE", 4) != 0 ? SNTP_UNSYNCED : SNTP_SLOW_DOWN;
}

enum sntp_result sntp_read_reply(const uint8_t *packet, size_t size,
				 const struct sntp_exchange *exchange, struct sntp_sample *sample)
{
	struct packet reply;

	if (size < sizeof(reply))
		return SNTP_FOREIGN;
	memcpy(&reply, packet, sizeof(reply));

	unsigned version = reply.leap_version_mode >> 3 & 7;

	if ((reply.leap_version_mode & 7) != MODE_SERVER || version < 1 || version > VERSION ||
	    be64toh(reply.origin) != exchange->nonce)
		return SNTP_FOREIGN;
	if (!reply.stratum)
		return read_kiss(reply.reference_id);

	double root_us =
		(be32toh(reply.root_delay) / 2.0 + be32toh(reply.root_dispersion)) * 1e6 / 0x1p16;

	if (reply.leap_version_mode >> 6 == LEAP_UNSYNCED || reply.stratum > STRATUM_MAX ||
	    root_us >= ROOT_DISTANCE_MAX_US)
		return SNTP_UNSYNCED;

	uint64_t sent = ntp_time(exchange->sent_ns);
	double held_us = span_us(be64toh(reply.receive), be64toh(reply.transmit));
	double round_trip_us = span_us(sent, ntp_time(exchange->received_ns)) - held_us;

	if (!reply.receive || !reply.transmit || held_us < -ROUND_TRIP_SLACK_US ||
	    round_trip_us < -ROUND_TRIP_SLACK_US)
		return SNTP_IMPOSSIBLE;
	sample->offset_us = llround(round_trip_us / 2 - span_us(sent, be64toh(reply.receive)));
	sample->error_us = llround(fabs(round_trip_us) / 2 + root_us) + 1;
	return SNTP_MEASURED;
}

const char *sntp_problem(enum sntp_result result)
{
	static const char *const problems[] = {
		[SNTP_FOREIGN] = "sent a reply that does not match the request; try another server",
		[SNTP_UNSYNCED] = "is not synchronised itself; try another server",
		[SNTP_IMPOSSIBLE] = "answered with impossible times; try another server",
		[SNTP_SLOW_DOWN] = "wants fewer requests (RATE); wait, or use another server",
		[SNTP_DENIED] = "denies this host its service (DENY or RSTR); use another server",
		[SNTP_SILENT] = "did not answer; check that UDP reaches its port",
		[SNTP_UNREACHABLE] = "cannot be reached; check the route, the port and the daemon",
	};
	ARRAY_COVERS(problems, SNTP_RESULT_COUNT);

	return problems[result];
}
