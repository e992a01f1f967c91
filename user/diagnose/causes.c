#include "diagnose/diagnosis.h"

static const struct {
	const char *name, *meaning, *next;
} causes[CAUSE_COUNT] = {
	[CAUSE_HEALTHY] =
		{"healthy", "nothing traced here made callbacks late",
		 "If a payment is still late, find it with `hooklag show EVENT_ID FILE`, or check the gateway's delivery log with `hooklag reconcile`."},
	[CAUSE_NO_TRAFFIC] =
		{"no_traffic", "no callback reached the traced port",
		 "Check --port and --path. Run `hooklag probe URL` from outside to test DNS, the load balancer and the certificate."},
	[CAUSE_CANNOT_SEE] =
		{"cannot_see", "there is traffic that hooklag could not read",
		 "Run `hooklag doctor --port N` to see what cannot be read and why. Tracing a proxy that terminates TLS in front of the app usually solves it."},
	[CAUSE_PROVIDER_LATE] =
		{"provider_late", "callbacks were already late when they reached this host",
		 "Run `hooklag reconcile` on the gateway's delivery log to rule out earlier attempts that were refused elsewhere, then send its output to the provider."},
	[CAUSE_FIREWALL_DROP] =
		{"firewall_drop", "this host's firewall dropped connections",
		 "Compare these addresses with the provider's published ones, and update the allow-list (`nft list ruleset`)."},
	[CAUSE_EDGE_REJECTS] =
		{"edge_rejects", "the proxy refused callbacks before the app saw them",
		 "Exempt the callback path from the proxy's WAF, rate limit, allow-list or redirect. Each refusal costs one of the provider's back-offs, often minutes."},
	[CAUSE_TLS_FAILING] =
		{"tls_failing", "TLS handshakes failed",
		 "Run `hooklag probe URL` to check the certificate's chain, name and expiry, then compare TLS versions and ciphers with the provider's."},
	[CAUSE_TLS_SLOW] =
		{"tls_slow", "TLS handshakes were slow",
		 "Run `hooklag probe URL` from outside. If its handshake is quick, the sender or its network is slow; if not, check the server's CPU and packet loss."},
	[CAUSE_SENDER_SLOW] =
		{"sender_slow", "the sender, or the network, was slow to deliver the request",
		 "This host was waiting for bytes. Check packet loss and any CDN or balancer in front, then give the provider these addresses and times."},
	[CAUSE_EDGE_STALLED] =
		{"edge_stalled", "the proxy was stalled or saturated",
		 "Check the proxy's workers: CPU use and limits, worker and connection counts, and anything that blocks them, such as a slow log disk."},
	[CAUSE_PROXY_HOLDING] =
		{"proxy_holding", "the proxy held callbacks before forwarding them",
		 "Look for a rate limit that delays (nginx limit_req), a connection cap (HAProxy maxconn), or a WAF or auth subrequest on the callback path."},
	[CAUSE_UPSTREAM_FAILING] =
		{"upstream_failing", "an upstream of the proxy is dead or hung",
		 "Restart that upstream or take it out of the pool, and shorten the proxy's timeouts so that it moves on sooner."},
	[CAUSE_REMOTE_SLOW] =
		{"remote_slow", "the time went behind the proxy, where hooklag could not follow",
		 "Run `hooklag trace` on the upstream's own host and port to tell its queue from its handler."},
	[CAUSE_APP_QUEUE] =
		{"app_queue", "callbacks waited for a free worker in the app",
		 "Add workers, or give callbacks a pool of their own. If one path holds the workers, speed it up or move it to another pool."},
	[CAUSE_HANDLER_CPU] =
		{"handler_cpu", "the handler was busy computing",
		 "Profile the app (`perf top -p PID`): look for garbage collection, a cold start or a costly signature check."},
	[CAUSE_HANDLER_STARVED] =
		{"handler_starved", "the handler was ready to run but got no CPU",
		 "Check the app's CPU quota (nr_throttled in its cgroup's cpu.stat) and what else runs on its cores."},
	[CAUSE_HANDLER_DOWNSTREAM] =
		{"handler_downstream", "the handler waited on another service",
		 "Look at that service: a row lock or slow query in a database, or a slow API. Acknowledge first, and make the call from a queue."},
	[CAUSE_HANDLER_BLOCKED] =
		{"handler_blocked", "the handler slept on a lock, a timer or the disk",
		 "Take a thread dump during a slow callback. Look for a mutex, an exhausted connection pool, a sleep or a slow disk."},
	[CAUSE_HANDLER_SLOW] =
		{"handler_slow", "the app was slow to handle callbacks",
		 "Profile these paths with the runtime's own tools. If the work has to be slow, acknowledge first and do it from a queue."},
	[CAUSE_NOT_ACKED] =
		{"not_acked",
		 "the app did not acknowledge callbacks, so the provider will send them again",
		 "Read the app's log: 401 is usually a wrong signing key, and 500 a crash. With a 200, the body is not the one that the provider requires."},
	[CAUSE_DUPLICATES] =
		{"duplicates", "events that were already acknowledged came again",
		 "Make sure that the handler is idempotent. Check for an endpoint registered twice, and whether the acknowledgement reaches the provider in time."},
	[CAUSE_ASYNC_BACKLOG] =
		{"async_backlog", "callbacks were acknowledged, then waited in the app's job queue",
		 "Check the queue's depth and its consumers. Add consumers, or give payment jobs a queue of their own."},
	[CAUSE_VISIBLE_LATE] =
		{"visible_late", "orders were handled, but became visible late",
		 "Check replica lag, cache lifetimes, and whatever tells the customer's page of the change."},
	[CAUSE_INSTANCE_SLOW] =
		{"instance_slow", "one host is slower than the others",
		 "Take that host out of the balancer, then follow its own finding below."},
	[CAUSE_CLOCK_DRIFT] =
		{"clock_drift", "a clock is wrong, and so is every lag taken from it",
		 "Confirm with `hooklag clock --ntp SERVER` on that host, and restart its NTP daemon. Segments use the monotonic clock, and are still right."},
	[CAUSE_ZONE_MISMATCH] =
		{"zone_mismatch", "times are off by whole hours, which is a time zone and no delay",
		 "Give --zone the zone that the sender writes its times in, and check that the app reads them in it too. If one host alone is off, its clock was set to local time."},
};

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}

const char *cause_meaning(enum cause cause)
{
	return causes[cause].meaning;
}

const char *cause_next_step(enum cause cause)
{
	return causes[cause].next;
}

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = {"low", "medium", "high"};

	return names[confidence];
}
