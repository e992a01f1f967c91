#include "timeline/calls/requests.h"

#define WAYS 4

static struct open_request *ways_of(struct requests *requests, uint64_t began_mono_ns)
{
	return &requests->open[(began_mono_ns * 0x9e3779b97f4a7c15 >> 40) % (REQUEST_SLOTS / WAYS) *
			       WAYS];
}

void requests_begin(struct requests *requests, uint32_t tgid, uint64_t began_mono_ns,
		    uint32_t path_hash)
{
	struct latest_requests *latest = &requests->latest[tgid % REQUEST_PROCESS_SLOTS];
	struct open_request *ways = ways_of(requests, began_mono_ns), *oldest = ways;

	for (struct open_request *slot = ways; slot < ways + WAYS; slot++)
		if (slot->began_mono_ns < oldest->began_mono_ns)
			oldest = slot;
	if (oldest->began_mono_ns > requests->forgotten_mono_ns)
		requests->forgotten_mono_ns = oldest->began_mono_ns;
	*oldest = (struct open_request){began_mono_ns, tgid, path_hash};
	*latest = (struct latest_requests){
		{began_mono_ns, latest->tgid == tgid ? latest->began_mono_ns[0] : 0}, tgid};
}

void requests_end(struct requests *requests, uint32_t tgid, uint64_t began_mono_ns)
{
	struct open_request *ways = ways_of(requests, began_mono_ns);

	for (struct open_request *slot = ways; slot < ways + WAYS; slot++)
		if (slot->tgid == tgid && slot->began_mono_ns == began_mono_ns)
			*slot = (struct open_request){0};
}

unsigned requests_since(const struct requests *requests, uint32_t tgid, uint64_t mono_ns)
{
	const struct latest_requests *latest = &requests->latest[tgid % REQUEST_PROCESS_SLOTS];

	if (latest->tgid != tgid)
		return 0;
	return (latest->began_mono_ns[0] > mono_ns) + (latest->began_mono_ns[1] > mono_ns);
}

struct rivals requests_rivals(const struct requests *requests, struct open_request request,
			      uint64_t from_mono_ns, uint64_t to_mono_ns)
{
	struct rivals rivals = {0};

	for (const struct open_request *slot = requests->open;
	     slot < requests->open + REQUEST_SLOTS; slot++) {
		if (slot->tgid != request.tgid || slot->began_mono_ns == request.began_mono_ns ||
		    slot->began_mono_ns < from_mono_ns || slot->began_mono_ns > to_mono_ns)
			continue;
		rivals.count++;
		rivals.alike += slot->path_hash && slot->path_hash == request.path_hash;
	}
	return rivals;
}
