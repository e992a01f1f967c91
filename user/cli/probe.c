#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/cli.h"
#include "metrics/reach.h"
#include "reach/request.h"
#include "view/json/reach.h"
#include "view/terminal/reach.h"

struct options {
	struct reach_settings settings;
	int64_t count, interval_us;
	const char *metrics;
	bool json;
};

static volatile sig_atomic_t stopped;

static const char *set_method(void *field, const char *value)
{
	static const char *const methods[] = {"GET", "HEAD", "POST"};

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (!strcasecmp(value, methods[i]))
			return cli_set_text(field, methods[i]);
	return "GET, HEAD or POST";
}

static const char *set_period(void *field, const char *value)
{
	const char *wanted = cli_set_duration(field, value);

	return wanted || *(int64_t *)field >= MS_US ? wanted : "a duration of 1ms or more";
}

static const struct cli_flag flags[] = {
	{"cacert", "FILE", "trust only the authorities in this PEM file", cli_set_text,
	 offsetof(struct options, settings.cacert)},
	{"count", "N", "make N tries (default: 1, or no end with --interval or --metrics)",
	 cli_set_count, offsetof(struct options, count)},
	{"interval", "DURATION", "start a try this often (default: 1s, or 15s with --metrics)",
	 set_period, offsetof(struct options, interval_us)},
	{"timeout", "DURATION", "give up a try after this long (default: 10s)", set_period,
	 offsetof(struct options, settings.timeout_us)},
	{"method", "METHOD", "GET (the default), HEAD, or POST with an empty body", set_method,
	 offsetof(struct options, settings.method)},
	{"connect-to", "HOST:PORT", "connect here, to try one instance under the URL's name",
	 cli_set_text, offsetof(struct options, settings.address)},
	{"metrics", "ADDR:PORT", "serve the phases at /metrics, for Prometheus", cli_set_text,
	 offsetof(struct options, metrics)},
	{"json", NULL, "print a JSON object for each try", cli_set_switch,
	 offsetof(struct options, json)},
	{0},
};

static void stop(int number)
{
	stopped = number;
}

static struct timespec monotonic_after(int64_t delay_us)
{
	struct timespec at;

	clock_gettime(CLOCK_MONOTONIC, &at);
	delay_us += at.tv_nsec / 1000;
	return (struct timespec){at.tv_sec + delay_us / SECOND_US, delay_us % SECOND_US * 1000};
}

static int repeat(const struct options *options, struct reach_metrics *metrics)
{
	int status = CLI_DONE;

	for (int64_t tries = 1; !stopped; tries++) {
		struct timespec next = monotonic_after(options->interval_us);
		struct reach_result result;

		if (!reach_request(&options->settings, &result))
			return cli_fail("%s", TEXT_SAFE(result.error));
		if (stopped)
			break;
		if (metrics)
			reach_metrics_add(metrics, &result.sample);
		if (options->json)
			reach_print_json(stdout, &result);
		else
			reach_print_row(stdout, &result, tries == 1);
		if (result.problem)
			status = CLI_FOUND_PROBLEM;
		if (fflush(stdout) || tries == options->count)
			break;
		if (!stopped)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	return status;
}

static int run(int argc, char **argv)
{
	struct options options = {.settings = {.timeout_us = 10 * SECOND_US, .stop = &stopped}};
	int first = cli_parse(&cli_probe, argc, argv, &options);
	const struct sigaction action = {.sa_handler = stop};
	struct reach_metrics *metrics = NULL;
	char error[512];

	if (argc - first != 1)
		return cli_fail("probe takes one URL; see hooklag probe --help");
	options.settings.url = argv[first];
	if (!reach_is_web_url(argv[first]))
		return cli_fail(
			"that is not an http or https URL; give one such as https://shop.example/callback");
	if (options.settings.cacert && access(options.settings.cacert, R_OK))
		return cli_fail("cannot read %s: %s; give --cacert a PEM file of certificates",
				options.settings.cacert, strerror(errno));
	if (!options.count && !options.interval_us && !options.metrics)
		options.count = 1;
	if (!options.interval_us)
		options.interval_us = options.metrics ? 15 * SECOND_US : SECOND_US;
	if (options.metrics &&
	    !(metrics = reach_metrics_open(options.metrics, argv[first], error, sizeof(error))))
		return cli_fail("%s", error);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);

	int status = repeat(&options, metrics);

	reach_metrics_close(metrics);
	return status;
}

const struct cli_command cli_probe = {
	.name = "probe",
	.usage = "[FLAGS] URL",
	.summary =
		"Time DNS, TCP, TLS and the answer from outside, and check the certificate chain",
	.flags = flags,
	.examples =
		"  hooklag probe https://shop.example/callback\n"
		"  hooklag probe --connect-to 10.0.0.7:443 --count 5 https://shop.example/callback\n"
		"  hooklag probe --interval 30s --metrics 127.0.0.1:9465 https://shop.example/callback\n",
	.run = run,
};
