#include "record/holdups.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

/* clang-format off */
const char *const holdup_names[] = {
	[HOLDUP_DOWNSTREAM] = "downstream", [HOLDUP_CHILD] = "child", [HOLDUP_HELD] = "held",
	[HOLDUP_PAUSED] = "paused", [HOLDUP_THROTTLED] = "throttled",
};
ARRAY_COVERS(holdup_names, HOLDUP_COUNT);

static const char *const service_titles[] = {
	[SERVICE_NULL] = "", [SERVICE_POSTGRESQL] = "PostgreSQL", [SERVICE_MYSQL] = "MySQL",
	[SERVICE_REDIS] = "Redis", [SERVICE_MEMCACHED] = "memcached", [SERVICE_MONGODB] = "MongoDB",
	[SERVICE_AMQP] = "an AMQP broker", [SERVICE_KAFKA] = "Kafka",
	[SERVICE_SMTP] = "a mail server", [SERVICE_DNS] = "DNS", [SERVICE_HTTP] = "an HTTP server",
	[SERVICE_HTTPS] = "an HTTPS server", [SERVICE_SELF] = "its own server",
};
ARRAY_COVERS(service_titles, SERVICE_COUNT);

static const char *const pause_titles[] = {
	[PAUSE_NULL] = "", [PAUSE_SIGNAL] = "a stop signal", [PAUSE_FREEZER] = "a frozen cgroup",
	[PAUSE_RUNTIME] = "its runtime",
};
ARRAY_COVERS(pause_titles, PAUSE_COUNT);
/* clang-format on */

int64_t holdups_us(const struct callback *c, enum holdup holdup)
{
	switch (holdup) {
	case HOLDUP_DOWNSTREAM:
		if (c->downstream_us == NUMBER_NULL && *c->downstream_peer)
			return c->handler_us[HANDLER_DOWNSTREAM];
		return c->downstream_us;
	case HOLDUP_CHILD:
		return c->child_us;
	case HOLDUP_HELD:
		return c->held_us;
	case HOLDUP_PAUSED:
		return c->paused_us;
	case HOLDUP_THROTTLED:
		return c->throttled_us;
	case HOLDUP_COUNT:
		break;
	}
	return NUMBER_NULL;
}

enum evidence holdups_evidence(const struct callback *c)
{
	return c->downstream_evidence ?: EVIDENCE_CERTAIN;
}

char *holdups_title_service(enum service service, const char *process,
			    char out[HOLDUP_SERVICE_SIZE])
{
	const char *title = service_titles[service];

	snprintf(out, HOLDUP_SERVICE_SIZE, *title && *process ? "%s (%s)" : "%s%s", title, process);
	return out;
}

char *holdups_name_service(const struct callback *c, char out[HOLDUP_SERVICE_SIZE])
{
	return holdups_title_service(c->downstream_service, c->downstream_process, out);
}

char *holdups_name(const struct callback *c, enum holdup holdup, char out[HOLDUP_TEXT_SIZE])
{
	char service[HOLDUP_SERVICE_SIZE];
	const char *const names[HOLDUP_COUNT] = {
		[HOLDUP_DOWNSTREAM] = c->downstream_peer,
		[HOLDUP_CHILD] = c->child_process,
		[HOLDUP_HELD] = c->held_by,
		[HOLDUP_PAUSED] = pause_titles[c->paused_by],
		[HOLDUP_THROTTLED] = "its CPU quota",
	};

	if (holdup == HOLDUP_DOWNSTREAM && *holdups_name_service(c, service))
		snprintf(out, HOLDUP_TEXT_SIZE, "%s at %s", service, c->downstream_peer);
	else
		snprintf(out, HOLDUP_TEXT_SIZE, "%s", names[holdup]);
	return out;
}

static void describe_calls(const struct callback *c, const char *time, const char *peer,
			   char out[HOLDUP_TEXT_SIZE])
{
	static const char *const results[CALL_RESULT_COUNT] = {
		[CALL_RESULT_UNANSWERED] = ", with no answer",
		[CALL_RESULT_UNCONNECTED] = ", with no connection made",
	};
	char count[40] = "";

	if (c->downstream_calls > 1)
		snprintf(count, sizeof(count), " in %" PRId64 " calls", c->downstream_calls);
	snprintf(out, HOLDUP_TEXT_SIZE, "waited %s for %s%s%s%s", time, peer, count,
		 results[c->downstream_result] ?: "",
		 holdups_evidence(c) == EVIDENCE_INFERRED ? " (inferred)" : "");
}

char *holdups_describe(const struct callback *c, enum holdup holdup, char out[HOLDUP_TEXT_SIZE])
{
	static const struct {
		const char *named, *unnamed;
	} formats[HOLDUP_COUNT] = {
		[HOLDUP_CHILD] = {"waited %s for the child process %s",
				  "waited %s for a child process"},
		[HOLDUP_HELD] = {"queued %s in the app, behind %s",
				 "queued %s in the app, behind other work"},
		[HOLDUP_PAUSED] = {"paused %s by %s", "paused %s"},
		[HOLDUP_THROTTLED] = {"throttled %s by %s", "throttled %s"},
	};
	char name[HOLDUP_TEXT_SIZE], time[TEXT_DURATION_SIZE];

	holdups_name(c, holdup, name);
	text_duration(time, holdups_us(c, holdup));
	if (holdup == HOLDUP_DOWNSTREAM)
		describe_calls(c, time, name, out);
	else
		snprintf(out, HOLDUP_TEXT_SIZE,
			 *name ? formats[holdup].named : formats[holdup].unnamed, time, name);
	return out;
}
