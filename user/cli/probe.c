#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "base/time.h"
#include "base/timestamp.h"
#include "cli/cli.h"
#include "reach/request.h"
#include "record/json.h"

struct options {
	struct probe_settings settings;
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

	return wanted || *(int64_t *)field >= 1000 ? wanted : "a duration of 1ms or more";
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

static void print_json(const struct probe_result *result)
{
	static const char *const truths[] = {"null", "false", "true"};
	const struct probe_sample *sample = &result->sample;
	const struct {
		const char *name;
		int64_t us;
	} phases[] = {{"dns", sample->dns_us},
		      {"tcp", sample->tcp_us},
		      {"tls", sample->tls_us},
		      {"wait", sample->wait_us},
		      {"total", sample->total_us}};

	fputs("{\"at\":", stdout);
	json_print_time(stdout, result->at);
	fputs(",\"status\":", stdout);
	json_print_integer(stdout, sample->status);
	fputs(",\"address\":", stdout);
	json_print_text(stdout, result->address);
	printf(",\"chain_ok\":%s", truths[sample->chain_ok]);
	for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
		printf(",\"%s_ms\":", phases[i].name);
		json_print_ms(stdout, phases[i].us);
	}
	fputs(",\"problem\":", stdout);
	json_print_text(stdout, result->problem);
	fputs(",\"error\":", stdout);
	json_print_text(stdout, result->error);
	puts("}");
}

#define ROW "%-8.8s  %-6s  %-5s %8s %8s %8s %8s %8s  %s\n"

static void print_row(const struct probe_result *result, bool first)
{
	static const char *const chains[] = {"-", "BAD", "ok"};
	const struct probe_sample *sample = &result->sample;
	const struct palette *palette = text_palette(stdout);
	char at[TIMESTAMP_SIZE], status[24] = "-";

	if (first)
		printf(ROW, "UTC", "STATUS", "CHAIN", "DNS", "TCP", "TLS", "WAIT", "TOTAL",
		       "ADDRESS");
	if (sample->status != NUMBER_NULL)
		snprintf(status, sizeof(status), "%" PRId64, sample->status);
	printf(ROW, timestamp_format(at, result->at, NULL) + 11, status, chains[sample->chain_ok],
	       TEXT_DURATION(sample->dns_us), TEXT_DURATION(sample->tcp_us),
	       TEXT_DURATION(sample->tls_us), TEXT_DURATION(sample->wait_us),
	       TEXT_DURATION(sample->total_us), result->address[0] ? result->address : "-");
	if (result->problem)
		printf("  %s%s%s\n", palette->red, TEXT_SAFE(result->error), palette->reset);
	else if (sample->status >= 300 && sample->status < 400)
		puts("  a redirect: if a POST gets it too, register its target with the provider");
}

static bool is_web_url(const char *text)
{
	CURLU *url = curl_url();
	char *scheme = NULL;
	bool good = url && !curl_url_set(url, CURLUPART_URL, text, CURLU_DEFAULT_SCHEME) &&
		    !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
		    (!strcmp(scheme, "http") || !strcmp(scheme, "https"));

	curl_free(scheme);
	curl_url_cleanup(url);
	return good;
}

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

static int repeat(const struct options *options, struct probe_metrics *metrics)
{
	int status = CLI_DONE;

	for (int64_t tries = 1; !stopped; tries++) {
		struct timespec next = monotonic_after(options->interval_us);
		struct probe_result result;

		if (!probe_request(&options->settings, &result))
			return cli_fail("%s", TEXT_SAFE(result.error));
		if (stopped)
			break;
		if (metrics)
			probe_metrics_add(metrics, &result.sample);
		if (options->json)
			print_json(&result);
		else
			print_row(&result, tries == 1);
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
	struct probe_metrics *metrics = NULL;
	char error[512];

	if (argc - first != 1)
		return cli_fail("probe takes one URL; see hooklag probe --help");
	options.settings.url = argv[first];
	if (!is_web_url(argv[first]))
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
	    !(metrics = probe_metrics_open(options.metrics, argv[first], error, sizeof(error))))
		return cli_fail("%s", error);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);

	int status = repeat(&options, metrics);

	probe_metrics_close(metrics);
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
