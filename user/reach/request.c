#include "reach/request.h"

#include <curl/curl.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/time.h"
#include "base/utf8.h"
#include "reach/trust.h"

#define BODY_MAX (64 * 1024)

struct transfer {
	const struct reach_settings *settings;
	struct reach_result *result;
	CURL *curl;
	X509_STORE *trust; /* NULL without TLS */
	char error[CURL_ERROR_SIZE];
	char body[BODY_MAX + 1];
	size_t body_length;
	int64_t started_mono_us, connected_us;
};

static CURLcode start_tls(CURL *curl, void *ssl_context, void *context)
{
	struct transfer *transfer = context;

	(void)curl;
	SSL_CTX_set1_cert_store(ssl_context, transfer->trust);
	/* libcurl 7.88 gives no connect time when the handshake that follows it fails. */
	transfer->connected_us = time_now_us(CLOCK_MONOTONIC) - transfer->started_mono_us;
	return CURLE_OK;
}

/* Returning less than was given ends the transfer, so an endless body cannot hold up a try. */
static size_t keep_body(char *data, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	size_t length = MIN(size * count, BODY_MAX - transfer->body_length);

	memcpy(transfer->body + transfer->body_length, data, length);
	transfer->body_length += length;
	return length;
}

static int is_stopped(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct transfer *transfer = context;

	(void)a, (void)b, (void)c, (void)d;
	return *transfer->settings->stop;
}

static void set_address(struct reach_result *result, const char *ip, const char *port)
{
	snprintf(result->address, sizeof(result->address), strchr(ip, ':') ? "[%s]:%s" : "%s:%s",
		 ip, port);
}

/* libcurl names no address for a connection that failed, so note each one that it tries. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
	char ip[NI_MAXHOST], port[NI_MAXSERV];

	(void)purpose;
	if (!getnameinfo(&to->addr, to->addrlen, ip, sizeof(ip), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV))
		set_address(context, ip, port);
	return socket(to->family, to->socktype, to->protocol);
}

static void configure(struct transfer *transfer)
{
	const struct reach_settings *settings = transfer->settings;
	CURL *curl = transfer->curl;

	curl_easy_setopt(curl, CURLOPT_URL, settings->url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "https");
	/* Through a proxy, the phases would be the proxy's. */
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "hooklag/" HOOKLAG_VERSION);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(settings->timeout_us / 1000, 1));
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopped);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer->result);
	curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, transfer);
	curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
	curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	if (settings->method && !strcmp(settings->method, "HEAD"))
		curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
	if (settings->method && !strcmp(settings->method, "POST"))
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "");
}

/* libcurl's times run from the start, and are 0 for a point that was not reached. */
static int64_t read_phase_us(CURL *curl, CURLINFO end, int64_t *reached_us)
{
	curl_off_t end_us = 0;
	int64_t start_us = *reached_us;

	if (curl_easy_getinfo(curl, end, &end_us) || end_us <= 0)
		return NUMBER_NULL;
	*reached_us = MAX(end_us, start_us);
	return *reached_us - start_us;
}

static void read_phases(const struct transfer *transfer)
{
	CURL *curl = transfer->curl;
	struct reach_result *result = transfer->result;
	struct reach_sample *sample = &result->sample;
	int64_t reached_us = 0, start_us = 0;
	long status = 0, port = 0;
	char *ip = NULL, port_text[24];

	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	sample->status = status ? status : NUMBER_NULL;
	sample->phase_us[REACH_DNS] = read_phase_us(curl, CURLINFO_NAMELOOKUP_TIME_T, &reached_us);
	sample->phase_us[REACH_TCP] = read_phase_us(curl, CURLINFO_CONNECT_TIME_T, &reached_us);
	if (sample->phase_us[REACH_TCP] == NUMBER_NULL && transfer->connected_us)
		sample->phase_us[REACH_TCP] = MAX(transfer->connected_us - reached_us, 0);
	sample->phase_us[REACH_TLS] = read_phase_us(curl, CURLINFO_APPCONNECT_TIME_T, &reached_us);
	sample->phase_us[REACH_WAIT] =
		status ? read_phase_us(curl, CURLINFO_STARTTRANSFER_TIME_T, &reached_us)
		       : NUMBER_NULL;
	sample->total_us = read_phase_us(curl, CURLINFO_TOTAL_TIME_T, &start_us);
	sample->chain_ok = sample->phase_us[REACH_TLS] != NUMBER_NULL ? TRUTH_TRUE : TRUTH_NULL;
	curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &ip);
	curl_easy_getinfo(curl, CURLINFO_PRIMARY_PORT, &port);
	snprintf(port_text, sizeof(port_text), "%ld", port);
	if (ip && *ip && port > 0)
		set_address(result, ip, port_text);
}

static bool is_challenge(const struct transfer *transfer)
{
	static const char *const headers[] = {"cf-mitigated", "x-amzn-waf-action"};
	static const char *const marks[] = {"just a moment...",
					    "checking your browser",
					    "cf-chl",
					    "_cf_chl_opt",
					    "captcha",
					    "_Incapsula_Resource",
					    "verify you are human",
					    "enable javascript and cookies"};
	struct curl_header *header;

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		if (!curl_easy_header(transfer->curl, headers[i], 0, CURLH_HEADER, -1, &header))
			return true;
	/* An API's JSON may well say "captcha"; a challenge is a page. */
	if (transfer->body[strspn(transfer->body, " \t\r\n")] != '<')
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (strcasestr(transfer->body, marks[i]))
			return true;
	return false;
}

static void set_problem(struct reach_result *result, const char *problem, const char *what,
			const char *detail)
{
	char text[2 * sizeof(result->error)];

	snprintf(text, sizeof(text), "%s%s%s", what, *detail ? ": " : "", detail);
	utf8_copy(result->error, sizeof(result->error), text, strlen(text));
	result->problem = problem;
}

static const char *unfinished_phase(const struct transfer *transfer)
{
	const struct reach_sample *sample = &transfer->result->sample;
	char *scheme = NULL;

	curl_easy_getinfo(transfer->curl, CURLINFO_SCHEME, &scheme);
	if (!transfer->result->address[0])
		return "timed out looking up the name";
	if (sample->phase_us[REACH_TCP] == NUMBER_NULL)
		return "timed out connecting; a firewall may be dropping packets";
	if (sample->phase_us[REACH_TLS] == NUMBER_NULL && scheme && !strcasecmp(scheme, "https"))
		return "timed out in the TLS handshake";
	return "timed out waiting for the answer";
}

static void explain_failure(const struct transfer *transfer, CURLcode code)
{
	enum {
		NO_LOCAL_ISSUER = 20,
		LEAF_UNVERIFIED = 21
	}; /* OpenSSL's X509_V_ERR_ codes */
	struct reach_result *result = transfer->result;
	const char *detail = transfer->error[0] ? transfer->error : curl_easy_strerror(code);
	long number = 0;

	switch (code) {
	case CURLE_COULDNT_RESOLVE_HOST:
		set_problem(result, "dns", "the name did not resolve",
			    access(_PATH_RESCONF, F_OK) ? "this host has no " _PATH_RESCONF : "");
		break;
	case CURLE_COULDNT_CONNECT:
		curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &number);
		set_problem(result, "connect", "cannot connect",
			    number ? strerror((int)number) : detail);
		break;
	case CURLE_OPERATION_TIMEDOUT:
		set_problem(result, "timeout", unfinished_phase(transfer), "");
		break;
	case CURLE_PEER_FAILED_VERIFICATION:
		curl_easy_getinfo(transfer->curl, CURLINFO_SSL_VERIFYRESULT, &number);
		result->sample.chain_ok = TRUTH_FALSE;
		if (number == NO_LOCAL_ISSUER || number == LEAF_UNVERIFIED)
			set_problem(
				result, "chain",
				"the certificate chain is incomplete, or its authority is not trusted; serve the intermediates too",
				"");
		else
			set_problem(result, "chain", "the certificate is not trusted", detail);
		break;
	case CURLE_SSL_CONNECT_ERROR:
		set_problem(result, "tls", "the TLS handshake failed", detail);
		break;
	default:
		set_problem(result, "transfer", "the exchange failed", detail);
	}
}

/* A 404, 405 or 501 is how an endpoint for POSTs answers a GET, and shows that it was reached. */
static void explain_answer(const struct transfer *transfer)
{
	struct reach_result *result = transfer->result;
	int64_t status = result->sample.status;

	if (is_challenge(transfer))
		set_problem(
			result, "challenge",
			"a challenge page, which no provider can pass; exempt the path from the WAF",
			"");
	else if (status == 403)
		set_problem(result, "blocked", "refused with 403; check the WAF and the allow-list",
			    "");
	else if (status == 429)
		set_problem(result, "rate_limited",
			    "refused with 429; exempt the path from the rate limit", "");
	else if (status >= 500 && status != 501)
		set_problem(result, "server_error",
			    "a server error; run hooklag trace on the receiver", "");
}

static bool has_scheme(const char *text, const char *wanted)
{
	CURLU *url = curl_url();
	char *scheme = NULL;
	bool good = url && !curl_url_set(url, CURLUPART_URL, text, CURLU_DEFAULT_SCHEME) &&
		    !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) && !strcmp(scheme, wanted);

	curl_free(scheme);
	curl_url_cleanup(url);
	return good;
}

bool reach_is_web_url(const char *text)
{
	return has_scheme(text, "http") || has_scheme(text, "https");
}

static bool request(const struct reach_settings *settings, X509_STORE *trust,
		    struct reach_result *result)
{
	struct transfer transfer = {
		.settings = settings, .result = result, .curl = curl_easy_init(), .trust = trust};
	struct curl_slist *connect_to = NULL;
	char route[512];

	*result = (struct reach_result){.at = time_now_us(CLOCK_REALTIME)};
	if (!transfer.curl) {
		set_problem(result, NULL, "cannot start libcurl", "");
		return false;
	}
	if (trust && curl_easy_setopt(transfer.curl, CURLOPT_SSL_CTX_FUNCTION, start_tls)) {
		set_problem(result, NULL, "this libcurl does not use OpenSSL; link one that does",
			    "");
		curl_easy_cleanup(transfer.curl);
		return false;
	}
	configure(&transfer);
	if (settings->address) {
		snprintf(route, sizeof(route), "::%s", settings->address);
		connect_to = curl_slist_append(NULL, route);
		curl_easy_setopt(transfer.curl, CURLOPT_CONNECT_TO, connect_to);
	}
	transfer.started_mono_us = time_now_us(CLOCK_MONOTONIC);

	CURLcode code = curl_easy_perform(transfer.curl);
	bool misuse = code == CURLE_SETOPT_OPTION_SYNTAX;

	read_phases(&transfer);
	if (misuse)
		set_problem(result, NULL, "cannot use --connect-to; give HOST:PORT",
			    transfer.error);
	else if (code == CURLE_OK ||
		 (code == CURLE_WRITE_ERROR && transfer.body_length == BODY_MAX))
		explain_answer(&transfer);
	else
		explain_failure(&transfer, code);
	result->sample.ok = !result->problem;
	curl_easy_cleanup(transfer.curl);
	curl_slist_free_all(connect_to);
	return !misuse;
}

bool reach_request(const struct reach_settings *settings, struct reach_result *result)
{
	X509_STORE *trust = NULL;

	if (has_scheme(settings->url, "https") &&
	    !(trust = reach_load_trust(settings->cacert, result->error, sizeof(result->error))))
		return false;

	bool was_made = request(settings, trust, result);

	X509_STORE_free(trust);
	return was_made;
}
