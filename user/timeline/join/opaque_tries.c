#include "timeline/join/opaque_tries.h"

#include "base/array.h"
#include "timeline/join/candidates.h"
#include "timeline/join/links.h"
#include "timeline/model/chain.h"
#include "timeline/model/lifetime.h"

/* Until then a request can still claim a try that is over. */
#define KEPT_NS SECOND_NS
#define OPAQUE_TRIES_MAX 1024 /* in each proxy */

/* What any protocol adds to a path and a body, and to an answer's body, at the least. */
#define REQUEST_HEAD_MIN 40
#define ANSWER_HEAD_MIN 12

/* A proxy's script may well send a request to one of these, but none of them is its app. */
static bool leads_to_a_store(const struct conn *conn)
{
	static const uint16_t ports[] = {53, 514, 601, 3306, 5432, 6379, 11211, 24224, 27017};
	static const char *const names[] = {"redis",	"valkey", "memcached", "postgres", "mysqld",
					    "mariadbd", "mongod", "rsyslogd",  "syslog-ng"};

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if (conn->server.port == ports[i])
			return true;
	for (size_t i = 0; conn->peer_process && i < ARRAY_SIZE(names); i++)
		if (!strncmp(conn->peer_process->name, names[i], strlen(names[i])))
			return true;
	return false;
}

bool opaque_tries_may_begin(const struct conn *conn, uint64_t start_mono_ns)
{
	const struct proxy_request *request;

	if (leads_to_a_store(conn))
		return false;
	DL_FOREACH2(conn->process->proxy.seekers, request, seeker_next)
		if (candidates_just_read(request, start_mono_ns))
			return true;
	return false;
}

void opaque_tries_remove(struct joiner *joiner, struct upstream_try *upstream)
{
	struct proxy *proxy = &upstream->exchange.process->proxy;

	DL_DELETE(proxy->opaque_tries, upstream);
	proxy->opaque_try_count--;
	upstream->is_matching = false;
	lifetime_review(joiner->model, &upstream->exchange);
}

/* An answer goes on until the connection's next turn, or its close. */
static bool is_long_over(const struct model *model, const struct exchange *sent)
{
	return (sent->conn->closed_mono_ns ||
		sent->conn->stream.turn_mono_ns != sent->request.began.mono_ns) &&
	       later(sent->ended_mono_ns, sent->request.began.mono_ns) + KEPT_NS <
		       model->now_mono_ns;
}

/* A try is joined only at its end. Until then, `held_by` finds its request by the target. */
static void note_only_source(struct upstream_try *upstream)
{
	struct proxy_request *request, *only = NULL;
	unsigned count = 0;

	DL_FOREACH2(upstream->exchange.process->proxy.seekers, request, seeker_next) {
		if (!candidates_just_read(request, chain_try_start(upstream)))
			continue;
		request->may_have_left = true;
		only = request;
		count++;
	}
	upstream->has_had_candidates = count == 1;
	if (count == 1)
		upstream->exchange.request.print.target_hash =
			only->exchange.request.print.target_hash;
}

void opaque_tries_add(struct joiner *joiner, struct upstream_try *upstream)
{
	struct proxy *proxy = &upstream->exchange.process->proxy;
	struct upstream_try *other, *next;

	DL_FOREACH_SAFE(proxy->opaque_tries, other, next)
		if (is_long_over(joiner->model, &other->exchange) ||
		    (other->exchange.result && proxy->opaque_try_count >= OPAQUE_TRIES_MAX))
			opaque_tries_remove(joiner, other);
	if (proxy->opaque_try_count >= OPAQUE_TRIES_MAX)
		opaque_tries_remove(joiner, proxy->opaque_tries);
	note_only_source(upstream);
	DL_APPEND(proxy->opaque_tries, upstream);
	proxy->opaque_try_count++;
	upstream->is_matching = true;
}

enum fit {
	FIT_NONE,
	FIT_START, /* both are still open */
	FIT_BOTH_ENDS
};

static enum fit fit_end(const struct model *model, const struct exchange *received,
			const struct exchange *sent)
{
	const struct answer *answer = &received->answer;
	uint64_t end_mono_ns = answer->status ? answer->began_mono_ns : model->now_mono_ns;
	bool is_adjacent = end_mono_ns <= sent->ended_mono_ns + PASSED_ON_NS;

	/* A proxy may put a page of its own in place of an error's. */
	if (sent->answer.status)
		return is_adjacent && sent->answer.began_mono_ns <= end_mono_ns &&
				       sent->answer.length >=
					       ANSWER_HEAD_MIN +
						       (answer->status < 400 ? answer->length : 0)
			       ? FIT_BOTH_ENDS
			       : FIT_NONE;
	/* A log is never answered either, but its connection is not made for one request. */
	if (!sent->is_first || !sent->conn->dialed_mono_ns)
		return FIT_NONE;
	if (!sent->result)
		return answer->status ? FIT_NONE : FIT_START;
	return is_adjacent && sent->ended_mono_ns <= end_mono_ns &&
			       (!answer->status || answer->status == 502 || answer->status == 504)
		       ? FIT_BOTH_ENDS
		       : FIT_NONE;
}

static bool fits_start(const struct proxy_request *request, const struct upstream_try *upstream)
{
	const struct request *received = &request->exchange.request;
	const struct exchange *sent = &upstream->exchange;

	/* An app that never reads leaves room in its socket for only the start of a large body. */
	uint64_t body_min = sent->answer.status
				    ? received->print.body.length
				    : earlier(received->print.body.length, BODY_HASHED_BYTES);

	return candidates_just_read(request, chain_try_start(upstream)) &&
	       !leads_to_a_store(sent->conn) &&
	       sent->request.print.body.length >=
		       REQUEST_HEAD_MIN + received->path_length + body_min;
}

void opaque_tries_claim(struct joiner *joiner, struct proxy_request *request)
{
	struct upstream_try *upstream, *best = NULL;
	enum fit best_fit = FIT_START;
	unsigned count = 0;

	DL_FOREACH(request->exchange.process->proxy.opaque_tries, upstream) {
		enum fit found =
			fits_start(request, upstream)
				? fit_end(joiner->model, &request->exchange, &upstream->exchange)
				: FIT_NONE;

		if (found < best_fit)
			continue;
		count = found > best_fit ? 1 : count + 1;
		best_fit = found;
		best = upstream;
	}
	/* The time of a server on another host is `remote` whichever try is this request's. */
	if (!best || !(best->exchange.conn->peer_id || best->exchange.conn->server.is_unix))
		return;
	if (count > 1) {
		request->is_ambiguous = true;
		return;
	}
	links_add_try(joiner, request, best);
	opaque_tries_remove(joiner, best);
}

bool opaque_tries_is_open_for(const struct model *model, const struct proxy_request *request,
			      const struct upstream_try *upstream)
{
	const struct exchange *sent = &upstream->exchange;

	/* A log is never answered either, but nor has its connection ever been. */
	return !sent->result && fits_start(request, upstream) &&
	       (fit_end(model, &request->exchange, sent) || sent->conn->stream.offset[READS]);
}
