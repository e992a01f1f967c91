#include "diagnose/advice.h"

#include <sys/param.h>

#include "base/array.h"
#include "diagnose/wording.h"

#define SIGNS_SHOWN 3
#define SIGN_SHARE 0.2
#define RAISE_QUOTA                                                                                \
	"Raise the app's CPU quota (cpu.max or cpu.cfs_quota_us; a container's CPU limit), or make it compute less. nr_throttled in its cgroup's cpu.stat counts the throttled periods."

static const struct {
	const char *next;
	const char *fact;  /* follows "Each time," */
	const char *doubt; /* a sentence that lowers the confidence, if most callbacks have it */
} words[] =
	{
		[SIGN_NONE] = {0},
		[SIGN_REDIRECT] =
			{"As a rule, providers do not follow redirects. Register the exact URL that this one leads to (mind a trailing slash, https and www), or exempt the path from the redirect."},
		[SIGN_BAD_REQUEST] =
			{"A 400 is often a failed signature check: a wrong signing secret, or a body that was parsed before the check. The app's log has the reason."},
		[SIGN_UNAUTHORISED] =
			{"A 401 is usually a wrong signing key, or a login check that covers the callback path."},
		[SIGN_FORBIDDEN] =
			{"A 403 from the app is usually a wrong signing key, an address allow-list, or a CSRF check from which the path must be exempt."},
		[SIGN_NO_ROUTE] =
			{"Nothing takes that method on that path. Compare the URL that the provider has with the routes of the proxy and the app."},
		[SIGN_TOO_LARGE] =
			{"Raise the body limit for this path in whatever answered: client_max_body_size in nginx, or the body parser's limit in an app."},
		[SIGN_WRONG_TYPE] =
			{"Let the route accept the content type that the provider sends."},
		[SIGN_CSRF] =
			{"A 419 is a failed CSRF check, as Laravel answers it. A provider has no token, so exempt the path from CSRF."},
		[SIGN_INVALID] =
			{"A 422 is a body that failed validation or, in Rails, a CSRF check from which the path must be exempt. The app's log says which."},
		[SIGN_THROTTLED] =
			{"Exempt the callback path from the rate limit: providers send in bursts, from few addresses."},
		[SIGN_APP_ERROR] = {"The app reported an error. Its log has the reason."},
		[SIGN_WRONG_ANSWER] =
			{"Answer with exactly the status and the body that this provider takes for success."},
		[SIGN_APP_CLOSED] =
			{"Look in the app's log for a crash, a restart or a worker that was killed.",
			 "the app closed the connection with no answer"},
		[SIGN_SENDER_LEFT] =
			{"Nothing here had been slow when it left, so look at the sender, and at any balancer in between."},
		[SIGN_EDGE_MALFORMED] =
			{"The proxy took the request for malformed. Check its limits on headers, and that the provider's URL has the right scheme and port."},
		[SIGN_EDGE_DENIED] =
			{"Exempt the callback path from the proxy's WAF, allow-list or login. Each refusal costs one of the provider's back-offs, often minutes."},
		[SIGN_EDGE_UNAVAILABLE] =
			{"A proxy answers 503 by itself for a rate limit or a connection limit, for maintenance, or when no upstream passes its health check. Its log says which."},
		[SIGN_EDGE_TIMED_OUT] =
			{"The proxy stopped waiting for the request. Check its time-outs for reading one."},

		[SIGN_REFUSED] =
			{"Nothing listens at that address: start or restart the upstream, or take it out of the pool.",
			 "the upstream refused the connection"},
		[SIGN_CLOSED] =
			{"Look in the upstream's log for a crash, a restart or a worker that was killed.",
			 "the upstream closed the connection with no answer"},
		[SIGN_SILENT] =
			{"That upstream is hung, or slower than the proxy allows. Take it out of the pool, and find out what it is doing.",
			 "the upstream had not answered when the proxy gave up on it"},
		[SIGN_ERRED] = {"The upstream's log has the reason for its error.",
				"the upstream answered with an error"},
		[SIGN_UNUSABLE] =
			{"The proxy's error log says what was wrong with the answer. Headers that outgrow its buffer are the usual reason.",
			 "the upstream answered, and the proxy did not pass that on"},
		[SIGN_UNTRIED] =
			{"The proxy may have marked every upstream as down, or failed to resolve its name. Its error log says which.",
			 "no try of any upstream was seen"},
		[SIGN_SLOW_CONNECT] =
			{"Check that the upstream is reachable, and that its accept queue is not full (`ss -ltn` there)."},
		[SIGN_STALE] =
			{"The app's idle time-out must exceed the proxy's: raise the app's keep-alive time-out, or lower keepalive_timeout in the proxy's upstream."},
		[SIGN_STALE_UNSEEN] =
			{"The app's idle time-out must exceed the proxy's: raise the app's keep-alive time-out, or lower keepalive_timeout in the proxy's upstream.",
			 .doubt =
				 "The upstream's side was not seen, and one that dies on reading the request looks the same."},
		[SIGN_PINNED] =
			{"That connection belongs to a worker that is still at work, as PHP's is after fastcgi_finish_request, so more workers will not help. Stop reusing connections to this upstream; in nginx, turn off fastcgi_keep_conn or keepalive."},
		[SIGN_ELSEWHERE] =
			{"Run `hooklag trace --db FILE` on the upstream's host and port too, and give both files to `hooklag diagnose`, to tell its queue from its handler."},
		[SIGN_HERE] =
			{"The upstream is on this host, so a trace elsewhere would show no more. `hooklag doctor --port N` says what it is. Read its own log, or have the proxy call it by plain HTTP, FastCGI, uwsgi or AJP, which hooklag follows."},
		[SIGN_BETWEEN_HOSTS] =
			{"The upstream's own records do not account for this time. Check the network between the two hosts, and anything that stands in it."},
		[SIGN_UNJOINED] =
			{"Trace the app's own port to see its time apart from the proxy's."},

		[SIGN_HELD] =
			{"If one path holds the workers or blocks the event loop, speed it up or move it to another pool. Otherwise add workers, or give callbacks a pool of their own."},
		[SIGN_UNHELD] =
			{.doubt =
				 "What kept the app from them is unknown: its workers were not seen serving requests for most of the wait."},
		[SIGN_UNREAD] =
			{.doubt = "They were never read, so they may not have been callbacks."},
		[SIGN_SLOW_READER] =
			{"The answer was ready, and the sender was slow to take it. Make the answer smaller: a provider needs only a status and a few bytes."},
		[SIGN_RESENT_ANSWER] =
			{"Make the answer smaller: a provider needs only a status and a few bytes. `ss -ti` tells a slow reader from a lossy path.",
			 .doubt =
				 "Packets were also retransmitted, which a slow reader and a lossy path both cause."},
		[SIGN_RESENT_SYN] = {.fact = "packets were retransmitted"},

		[SIGN_CALLS_ITSELF] =
			{"Do that work in the handler, or from a job queue. A request to its own server needs a second worker while the first waits, so under load none is left to answer it.",
			 "the app calls itself"},
		[SIGN_RESOLVER] =
			{"Name lookups are slow. Check that DNS server and the search list in /etc/resolv.conf, or run a local cache."},
		[SIGN_SILENT_RESOLVER] =
			{"Take that DNS server out of /etc/resolv.conf, or mend the way to it. Until then, every lookup waits out its time-out.",
			 "a DNS query got no answer"},
		[SIGN_DATABASE] =
			{"Look in that database for a slow query or a row lock (pg_stat_activity, or SHOW PROCESSLIST). Acknowledge first, and do slow work from a queue."},
		[SIGN_MANY_CALLS] =
			{"Each call was quick, so make fewer of them: batch them, or move them out of a loop.",
			 "the time went to many quick calls"},
		[SIGN_UNANSWERED] =
			{"Check that service. Give the call a shorter time-out, or acknowledge first and make it from a queue.",
			 "the handler gave up on a call that got no answer"},
		[SIGN_UNCONNECTED] =
			{"Check the address, any firewall on the way, and that service's accept queue. Give the connect a shorter time-out.",
			 "the connection to it was never made"},
		[SIGN_CHILD] =
			{"Find out why that program is slow. Acknowledge first, and run it from a job queue."},
		[SIGN_STOPPED] =
			{"Find what stops the process: a SIGSTOP, a debugger or profiler, or a tool such as cpulimit.",
			 "it was stopped by a signal"},
		[SIGN_FROZEN] =
			{"Find what freezes the app's cgroup: a paused container, a checkpoint, or a snapshot for a backup.",
			 "its cgroup was frozen"},
		[SIGN_COLLECTING] =
			{"Read the runtime's log of garbage collections and safepoints (-Xlog:gc,safepoint in a JVM). Look for a heap that is nearly full, explicit collections, or a collector with long pauses.",
			 "its runtime had halted its threads, as it does for a garbage collection"},
		[SIGN_QUOTA] = {RAISE_QUOTA},
		[SIGN_SHARED_QUOTA] =
			{RAISE_QUOTA,
			 .doubt =
				 "No one thread shows that the handlers wanted the CPU all that time, so some of it may have been a wait of their own."},
		[SIGN_HELD_BY_WORK] =
			{"Profile the app for work that blocks the thread or event loop that answers, such as a timer's job, and move it to another thread.",
			 "that work was not seen to be any one path's"},

		[SIGN_UNTRUSTED] =
			{"The sender does not trust the certificate. A missing intermediate certificate is the usual reason, and browsers hide it: serve the full chain. `hooklag probe URL` checks the chain and the name."},
		[SIGN_EXPIRED] =
			{"Renew the certificate, or the intermediate that has expired, and reload the server."},
		[SIGN_HIDDEN_ALERT] =
			{"TLS 1.3 hides the sender's reason. Most often it rejects the certificate: a missing intermediate, a wrong name, or expiry. `hooklag probe URL` checks all three."},
		[SIGN_NO_CIPHER] =
			{"The two sides most likely share no cipher, curve or signature algorithm. Compare the server's with those that the provider documents."},
		[SIGN_NO_VERSION] =
			{"The two sides share no TLS version. Compare the server's with those that the provider documents."},
		[SIGN_NO_NAME] =
			{"The server has no certificate for the name that the sender asked for. Compare the provider's URL with the server's names."},
		[SIGN_CLIENT_CERTIFICATE] =
			{"The server wants a client certificate, and does not accept the sender's. Trust the provider's issuer, or ask for none on this name."},
};
ARRAY_COVERS(words, SIGN_COUNT);

struct common_signs {
	enum sign list[SIGNS_SHOWN]; /* the commonest first */
	double shares[SIGNS_SHOWN];
	size_t count;
};

static struct common_signs find_common(const int64_t signs[SIGN_COUNT])
{
	struct common_signs common = {0};
	struct set taken = {0};
	double total = 0;

	for (int i = 0; i < SIGN_COUNT; i++)
		total += (double)signs[i];
	while (total > 0 && common.count < SIGNS_SHOWN) {
		int best = -1;

		for (int i = 0; i < SIGN_COUNT; i++)
			if (!set_has(&taken, i) && (best < 0 || signs[i] > signs[best]))
				best = i;
		if (common.count && (double)signs[best] < SIGN_SHARE * total)
			break;
		set_add(&taken, best);
		common.shares[common.count] = (double)signs[best] / total;
		common.list[common.count++] = best;
	}
	return common;
}

void advice_add_evidence(char text[DIAGNOSIS_TEXT_SIZE], const int64_t signs[SIGN_COUNT])
{
	struct common_signs common = find_common(signs);

	for (size_t i = 0; i < common.count; i++) {
		const char *fact = words[common.list[i]].fact;

		if (fact && common.shares[i] == 1)
			wording_add(text, "Each time, %s.", fact);
		else if (fact)
			wording_add(text, "In %.0f%% of them, %s.", MIN(100 * common.shares[i], 99),
				    fact);
	}
}

void advice_give(struct finding *finding, const int64_t signs[SIGN_COUNT])
{
	struct common_signs common = find_common(signs);
	bool is_general = !common.count || !words[common.list[0]].next;

	advice_add_evidence(finding->evidence, signs);
	if (common.count && words[common.list[0]].doubt) {
		wording_add(finding->evidence, "%s", words[common.list[0]].doubt);
		finding_cap_confidence(finding, CONFIDENCE_MEDIUM);
	}
	finding->next[0] = '\0';
	if (is_general)
		wording_add(finding->next, "%s", catalogue_causes[finding->cause].next);
	for (size_t i = 0; i < common.count; i++)
		if (words[common.list[i]].next)
			wording_add_once(finding->next, words[common.list[i]].next);
}
