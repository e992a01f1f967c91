#include "metrics/reach.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/url.h"
#include "metrics/exposition.h"
#include "metrics/server.h"

struct reach_metrics {
	struct event_base *base;
	struct metrics_server *server;
	int stop_fd;
	pthread_t thread;
	bool running;
	char target[URL_SHOWN_SIZE];

	pthread_mutex_t lock; /* guards the members below */
	uint64_t tries, failures;
	struct reach_sample last;
	struct histogram phase[REACH_PHASE_COUNT], total;
};

static void write_last_try(struct exposition *page, const struct reach_sample *last)
{
	exposition_gauge(page, "probe_success", "1 if the last try found no problem.", last->ok, 1);
	exposition_gauge(page, "probe_status_code", "The HTTP status of the last try.",
			 last->status, 1);
	if (last->chain_ok != TRUTH_NULL)
		exposition_gauge(page, "probe_chain_ok",
				 "1 if the last try's certificate chain was complete and trusted.",
				 last->chain_ok == TRUTH_TRUE, 1);
}

static void write_page(void *context, FILE *out)
{
	struct reach_metrics *metrics = context;
	struct exposition page = {out, "target", metrics->target, NULL};

	pthread_mutex_lock(&metrics->lock);
	exposition_counter(&page, "probe_tries_total", "Tries made.", metrics->tries);
	exposition_counter(&page, "probe_failures_total", "Tries that found a problem.",
			   metrics->failures);
	if (metrics->tries)
		write_last_try(&page, &metrics->last);
	exposition_family(&page, "probe_duration_seconds", "histogram", "Whole tries.");
	exposition_histogram(&page, NULL, &metrics->total, &duration_buckets);
	exposition_family(&page, "probe_phase_duration_seconds", "histogram",
			  "Each phase that a try finished.");
	for (size_t i = 0; i < REACH_PHASE_COUNT; i++)
		exposition_histogram(&page, LABELS("phase", reach_phase_names[i]),
				     &metrics->phase[i], &duration_buckets);
	pthread_mutex_unlock(&metrics->lock);
}

void reach_metrics_add(struct reach_metrics *metrics, const struct reach_sample *sample)
{
	pthread_mutex_lock(&metrics->lock);
	metrics->tries++;
	metrics->failures += !sample->ok;
	metrics->last = *sample;
	histogram_add(&metrics->total, &duration_buckets, sample->total_us);
	for (size_t i = 0; i < REACH_PHASE_COUNT; i++)
		histogram_add(&metrics->phase[i], &duration_buckets, sample->phase_us[i]);
	pthread_mutex_unlock(&metrics->lock);
}

static void on_stop(int fd, short what, void *base)
{
	(void)fd;
	(void)what;
	event_base_loopbreak(base);
}

static void *serve(void *base)
{
	event_base_dispatch(base);
	return NULL;
}

static bool start_thread(struct reach_metrics *metrics)
{
	sigset_t all, before;

	metrics->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (metrics->stop_fd < 0 ||
	    event_base_once(metrics->base, metrics->stop_fd, EV_READ, on_stop, metrics->base, NULL))
		return false;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	metrics->running = !pthread_create(&metrics->thread, NULL, serve, metrics->base);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return metrics->running;
}

struct reach_metrics *reach_metrics_open(const char *address, const char *url, char *error,
					 size_t error_size)
{
	struct reach_metrics *metrics = memory_checked(calloc(1, sizeof(*metrics)));

	snprintf(error, error_size, "cannot serve metrics: out of memory, threads or descriptors");
	metrics->stop_fd = -1;
	pthread_mutex_init(&metrics->lock, NULL);
	url_without_secrets(url, metrics->target);
	metrics->base = event_base_new();
	if (metrics->base)
		metrics->server = metrics_server_open(metrics->base, address, write_page, metrics,
						      error, error_size);
	if (metrics->server && start_thread(metrics))
		return metrics;
	reach_metrics_close(metrics);
	return NULL;
}

void reach_metrics_close(struct reach_metrics *metrics)
{
	if (!metrics)
		return;
	if (metrics->running) {
		eventfd_write(metrics->stop_fd, 1);
		pthread_join(metrics->thread, NULL);
	}
	if (metrics->server)
		metrics_server_close(metrics->server);
	if (metrics->base)
		event_base_free(metrics->base);
	if (metrics->stop_fd >= 0)
		close(metrics->stop_fd);
	pthread_mutex_destroy(&metrics->lock);
	free(metrics);
}
