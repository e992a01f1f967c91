#include "collector/sources.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "collector/console.h"
#include "discover/admission.h"

static void warn_of_provider(const char *message)
{
	console_warn("%s", message);
}

bool sources_prepare(struct sources *sources, const struct collector_settings *settings,
		     complaint *complain)
{
	char error[1024];

	sources->settings = settings;
	sources->complain = complain;
	sources->providers = provider_set_new(settings->routes, settings->route_count,
					      warn_of_provider, error, sizeof(error));
	if (sources->providers && settings->ntp)
		sources->reference = reference_open_lasting(settings->ntp, error, sizeof(error));
	if (sources->providers && (sources->reference || !settings->ntp))
		return true;
	complain("%s", error);
	return false;
}

static void emit(void *context, const struct record *record)
{
	struct sources *sources = context;

	if (record->type == RECORD_CLOCK && record->clock.step_us != NUMBER_NULL)
		coverage_interrupt(&sources->coverage);
	sinks_add(sources->sinks, record);
}

static int64_t wall_offset_ns(void *context, uint64_t mono_ns)
{
	const struct sources *sources = context;

	return clock_watch_offset_ns(sources->clock, mono_ns);
}

static bool open_clock(struct sources *sources, struct event_base *base)
{
	struct clock_watch_options options = {
		.host = sources->settings->host,
		.reference = sources->reference,
		.max_offset_us = sources->settings->max_offset_us,
		.emit = emit,
		.context = sources,
		.warn = console_warn,
	};

	sources->clock = clock_watch_open(base, &options);
	if (!sources->clock)
		sources->complain("cannot watch the clock: %s", strerror(errno));
	return sources->clock;
}

static bool open_drain(struct sources *sources)
{
	const struct collector_settings *settings = sources->settings;
	const struct attachment *attachment = sources->attachment;
	struct timeline_options options = {
		.host = settings->host,
		.paths = settings->paths,
		.path_count = settings->path_count,
		.all_requests = settings->all_requests,
		.has_id_probe = attachment->has_id_probe,
		.edge_is_proxy = attachment->edge_is_proxy,
		.reads_are_unseen = attachment->unseen.reason == UNSEEN_IO_URING ||
				    attachment->unseen.reason == UNSEEN_32_BIT,
		.has_entry_probe = settings->target.probes[TARGET_ENTRY],
		.has_done_probe = settings->target.probes[TARGET_DONE],
		.has_visible_probe = settings->target.probes[TARGET_VISIBLE],
		.admits_only_some = admission_is_narrow(&settings->target),
		.providers = sources->providers,
		.context = sources,
		.wall_offset_ns = wall_offset_ns,
		.emit = emit,
	};

	if (getrandom(&options.run_id, sizeof(options.run_id), 0) < 0) {
		sources->complain("cannot get random bytes for record ids: %s", strerror(errno));
		return false;
	}
	sources->drain = drain_open(attachment, &options);
	if (!sources->drain)
		sources->complain("cannot map the ring buffer: %s; check the memory limits",
				  strerror(errno));
	return sources->drain;
}

bool sources_open(struct sources *sources, const struct attachment *attachment,
		  struct event_base *base, struct sinks *sinks)
{
	sources->attachment = attachment;
	sources->sinks = sinks;
	return open_clock(sources, base) && open_drain(sources);
}

void sources_start(struct sources *sources, int64_t started_at)
{
	const struct attachment *attachment = sources->attachment;
	struct record record;

	coverage_start(&sources->coverage, sources->sinks, sources->drain, started_at);
	clock_watch_start(sources->clock, started_at);
	if (!attachment->unseen.reason)
		return;
	sinks_init_record(sources->sinks, &record, RECORD_UNSEEN);
	record.unseen = attachment->unseen;
	record.unseen.at = started_at;
	record.unseen.count = NUMBER_NULL;
	sinks_add(sources->sinks, &record);
}

void sources_finish(struct sources *sources)
{
	clock_watch_finish(sources->clock);
	drain_finish(sources->drain);
	coverage_update(&sources->coverage, true);
}

void sources_close(struct sources *sources)
{
	present_clear(&sources->present);
	drain_close(sources->drain);
	clock_watch_close(sources->clock);
	provider_set_free(sources->providers);
	reference_close(sources->reference);
}
