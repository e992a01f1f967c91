/* Serves the records' counts and histograms to Prometheus. */
#include "collector/sink.h"
#include "metrics/metrics.h"

static bool is_wanted(const struct collector_settings *settings)
{
	return settings->metrics;
}

static void *open_metrics(const struct sink_setup *setup)
{
	char error[1024];
	struct metrics *metrics =
		metrics_open(setup->base, setup->settings->metrics, setup->settings->host,
			     *setup->scope, error, sizeof(error));

	if (!metrics) {
		setup->complain("%s", error);
		return NULL;
	}
	if (setup->settings->target.any_netns)
		metrics_widen(metrics);
	if (setup->settings->db)
		metrics_watch_database(metrics, setup->health);
	return metrics;
}

static void look(void *metrics, int64_t servers, int64_t looked_mono_us)
{
	metrics_look(metrics, servers, looked_mono_us);
}

static void show(void *metrics, const struct sink_present *present)
{
	metrics_see_open(metrics, present->open, &present->earlier);
}

static void narrow(void *metrics)
{
	metrics_narrow(metrics);
}

static void close_metrics(void *metrics)
{
	metrics_close(metrics);
}

const struct sink sink_metrics = {
	.is_wanted = is_wanted,
	.open = open_metrics,
	.add = metrics_add,
	.narrow = narrow,
	.show = show,
	.look = look,
	.close = close_metrics,
	.outlasts_stdout = true,
};
