#include "export/courier.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/authorities.h"
#include "base/complaint.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"
#include "base/url.h"
#include "export/headers.h"
#include "export/secrets.h"

#define PATIENCE_US (60 * SECOND_US)
/* A server that has never answered is more likely mistyped than restarting. */
#define FIRST_PATIENCE_US (5 * SECOND_US)
#define BACKOFF_MIN_US (SECOND_US / 4)
#define BACKOFF_MAX_US (10 * SECOND_US)
#define RETRY_AFTER_MAX_S 3600
#define CONNECT_TIMEOUT_S 10L
#define POST_TIMEOUT_S 30L
#define ANSWER_MAX_MB 32
#define QUOTE_LENGTH_MAX 600

/* The head or the body of an answer. */
struct received {
	char *bytes;
	size_t length, size;
	bool is_too_long;
};

struct courier {
	struct courier_options options;
	const struct courier_protocol *protocol;
	CURL *curl;
	/* Once one of them has acknowledged a request, it is the only one. */
	struct endpoint endpoints[ENDPOINT_CHOICES_MAX], *endpoint, *other;
	struct curl_slist *users_headers, *headers;
	bool has_answered, has_signed;
	struct received head, body;
	long status;
	enum courier_verdict verdict;
	char problem[1024];
};

void courier_pause(const volatile sig_atomic_t *stop, int64_t duration_us)
{
	int64_t end_mono_us = time_now_us(CLOCK_MONOTONIC) + duration_us, left_us;

	/* In slices, since the signal may come between the test and the sleep. */
	while (!*stop && (left_us = end_mono_us - time_now_us(CLOCK_MONOTONIC)) > 0)
		usleep(left_us < SECOND_US / 2 ? left_us : SECOND_US / 2);
}

static size_t keep(char *data, size_t size, size_t count, void *context)
{
	struct received *received = context;
	size_t length = received->length + size * count;

	received->is_too_long = length > (size_t)ANSWER_MAX_MB << 20;
	if (received->is_too_long)
		return 0;
	if (length >= received->size) {
		received->size = 2 * length + 1;
		received->bytes = memory_checked(realloc(received->bytes, received->size));
	}
	memcpy(received->bytes + received->length, data, size * count);
	received->bytes[length] = '\0';
	received->length = length;
	return size * count;
}

static void clear(struct received *received)
{
	received->length = 0;
	keep("", 1, 0, received);
}

static bool set_endpoints(struct courier *courier)
{
	const struct courier_options *options = &courier->options;
	int count = endpoint_choices(courier->endpoints, options->url, options->url_kind,
				     courier->protocol->path, courier->protocol->query);

	courier->endpoint = &courier->endpoints[0];
	courier->other = count > 1 ? &courier->endpoints[1] : NULL;
	if (!count)
		options->complain(
			"cannot use that URL; give one such as http://HOST:PORT or https://HOST");
	return count;
}

static bool set_headers(struct courier *courier)
{
	const struct courier_options *options = &courier->options;
	struct curl_slist **users = &courier->users_headers;

	if ((options->headers_path &&
	     !headers_read_file(users, options->headers_path, options->complain)) ||
	    (options->headers_variable &&
	     !headers_read_variable(users, options->headers_variable, options->complain)))
		return false;
	for (const struct curl_slist *each = *users; each; each = each->next)
		courier->headers = curl_slist_append(courier->headers, each->data);
	courier->headers = curl_slist_append(courier->headers, courier->protocol->content_type);
	courier->headers = curl_slist_append(courier->headers, "Expect:");
	return true;
}

static void set_transfer(struct courier *courier)
{
	CURL *curl = courier->curl;

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, courier->headers);
	/* Over HTTP/2, libcurl 7.88 spins until its timeout if the answer comes before the body's
	 * end. */
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "hooklag/" HOOKLAG_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, POST_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, keep);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, &courier->head);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &courier->body);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, courier->problem);
}

static bool set_authorities(struct courier *courier)
{
	struct authorities host = authorities_of_host();
	const char *file = courier->options.cacert ?: host.file;

	if (!file && !host.folders && endpoint_uses_tls(courier->endpoint)) {
		courier->options.complain("cannot export to %s: " AUTHORITIES_MISSING,
					  courier->endpoint->shown);
		return false;
	}
	curl_easy_setopt(courier->curl, CURLOPT_CAINFO, file);
	curl_easy_setopt(courier->curl, CURLOPT_CAPATH, host.folders);
	curl_easy_setopt(courier->curl, CURLOPT_PROXY_CAINFO, host.file ?: file);
	curl_easy_setopt(courier->curl, CURLOPT_PROXY_CAPATH, host.folders);
	return true;
}

struct courier *courier_open(const struct courier_options *options,
			     const struct courier_protocol *protocol)
{
	struct courier *courier = memory_checked(calloc(1, sizeof(*courier)));

	courier->options = *options;
	courier->protocol = protocol;
	courier->curl = memory_checked(curl_easy_init());
	if (set_endpoints(courier) && set_headers(courier) && set_authorities(courier)) {
		set_transfer(courier);
		return courier;
	}
	courier_close(courier);
	return NULL;
}

void courier_close(struct courier *courier)
{
	if (!courier)
		return;
	curl_easy_cleanup(courier->curl);
	for (int i = 0; i < ENDPOINT_CHOICES_MAX; i++)
		curl_url_cleanup(courier->endpoints[i].url);
	curl_slist_free_all(courier->users_headers);
	curl_slist_free_all(courier->headers);
	free(courier->head.bytes);
	free(courier->body.bytes);
	free(courier);
}

void courier_hide_secrets(const struct courier *courier, char *text)
{
	secrets_hide(text, courier->users_headers, courier->options.url);
}

enum courier_verdict courier_judge_status(long status)
{
	if (status == 429 || (status >= 502 && status <= 504))
		return COURIER_BUSY;
	return status < 400 ? COURIER_FOREIGN : COURIER_REFUSED;
}

static void describe_answer(struct courier *courier, enum courier_verdict verdict,
			    const char *reason)
{
	char *quote = memory_checked(strdup(reason + strspn(reason, " \t\r\n")));
	char *location = NULL, shown[URL_SHOWN_SIZE];

	courier_hide_secrets(courier, quote);
	quote[strcspn(quote, "\r\n")] = '\0';
	curl_easy_getinfo(courier->curl, CURLINFO_REDIRECT_URL, &location);
	if (location && url_without_secrets(location, shown)) {
		courier_hide_secrets(courier, shown);
		snprintf(courier->problem, sizeof(courier->problem), "HTTP %ld, a redirect to %s",
			 courier->status, shown);
	} else if (verdict == COURIER_FOREIGN) {
		snprintf(courier->problem, sizeof(courier->problem),
			 "HTTP %ld, but not an acknowledgement: %.*s", courier->status,
			 QUOTE_LENGTH_MAX / 4, *quote ? quote : "an empty answer");
	} else {
		snprintf(courier->problem, sizeof(courier->problem), "HTTP %ld%s%.*s",
			 courier->status, *quote ? ", " : "", QUOTE_LENGTH_MAX, quote);
	}
	free(quote);
}

static enum courier_verdict judge(struct courier *courier, const char *request)
{
	const char *signature = courier->protocol->signature, *type = NULL;
	const char *reason = courier->body.bytes;

	curl_easy_getinfo(courier->curl, CURLINFO_CONTENT_TYPE, &type);

	enum courier_verdict verdict = courier->protocol->judge(
		&(struct courier_answer){request, courier->status, type ?: "", courier->head.bytes,
					 courier->body.bytes, courier->body.length},
		&reason);

	if (courier->options.accepts_empty && courier->status / 100 == 2 && !courier->body.length)
		verdict = COURIER_ACKNOWLEDGED;
	/* A proxy may strip the signature from every answer, but not from only some. */
	if (verdict == COURIER_ACKNOWLEDGED && signature) {
		if (strcasestr(courier->head.bytes, signature))
			courier->has_signed = true;
		else if (courier->has_signed)
			verdict = COURIER_FOREIGN;
	}
	if (verdict != COURIER_ACKNOWLEDGED)
		describe_answer(courier, verdict, reason);
	return verdict;
}

static enum courier_verdict post(struct courier *courier, const struct endpoint *endpoint,
				 const char *request)
{
	clear(&courier->head);
	clear(&courier->body);
	courier->status = 0;
	curl_easy_setopt(courier->curl, CURLOPT_CURLU, endpoint->url);

	CURLcode code = curl_easy_perform(courier->curl);

	if (courier->head.is_too_long || courier->body.is_too_long) {
		snprintf(courier->problem, sizeof(courier->problem), "its answer is over %d MB",
			 ANSWER_MAX_MB);
		return COURIER_FOREIGN;
	}
	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		return COURIER_REFUSED;
	if (code != CURLE_OK)
		return COURIER_BUSY;
	courier->has_answered = true;
	curl_easy_getinfo(courier->curl, CURLINFO_RESPONSE_CODE, &courier->status);
	return judge(courier, request);
}

/* Some gateways answer 403 for a route that they lack. */
static bool is_wrong_path(enum courier_verdict verdict, long status)
{
	return verdict == COURIER_FOREIGN || (status >= 403 && status <= 405) || status == 501;
}

static enum courier_verdict try_endpoints(struct courier *courier, const char *request)
{
	enum courier_verdict verdict = post(courier, courier->endpoint, request);

	if (courier->other && is_wrong_path(verdict, courier->status)) {
		struct endpoint *first = courier->endpoint;
		char problem[sizeof(courier->problem)];

		memcpy(problem, courier->problem, sizeof(problem));
		courier->endpoint = courier->other;
		courier->other = first;
		verdict = post(courier, courier->endpoint, request);
		if (verdict == COURIER_REFUSED || verdict == COURIER_FOREIGN)
			courier->options.complain("cannot export to %s: %s", first->shown,
						  TEXT_SAFE(problem));
	}
	if (verdict == COURIER_ACKNOWLEDGED)
		courier->other = NULL;
	return verdict;
}

static int64_t choose_pause_us(const struct courier *courier, int64_t backoff_us)
{
	curl_off_t asked_s = 0;
	uint32_t jitter = 0;

	curl_easy_getinfo(courier->curl, CURLINFO_RETRY_AFTER, &asked_s);
	if (getrandom(&jitter, sizeof(jitter), GRND_NONBLOCK) < 0)
		jitter = getpid();

	int64_t least_us = backoff_us / 2;

	if (asked_s > least_us / SECOND_US)
		least_us = (asked_s < RETRY_AFTER_MAX_S ? asked_s : RETRY_AFTER_MAX_S) * SECOND_US;
	return least_us + jitter % (backoff_us / 2);
}

static int64_t patience_us(const struct courier *courier)
{
	if (courier->options.patience_us)
		return courier->options.patience_us;
	return courier->has_answered ? PATIENCE_US : FIRST_PATIENCE_US;
}

const char *courier_offer(struct courier *courier, const char *body, size_t length,
			  const char **refusal)
{
	complaint *complain = courier->options.complain;
	int64_t start_mono_us = time_now_us(CLOCK_MONOTONIC), backoff_us = BACKOFF_MIN_US;

	*refusal = NULL;
	curl_easy_setopt(courier->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
	curl_easy_setopt(courier->curl, CURLOPT_POSTFIELDS, body);
	for (int tries = 0; !*courier->options.stop; tries++) {
		courier->verdict = try_endpoints(courier, body);

		int64_t waited_us = time_now_us(CLOCK_MONOTONIC) - start_mono_us;

		if (courier->verdict == COURIER_ACKNOWLEDGED) {
			if (tries)
				complain("%s is back after %s", courier->endpoint->shown,
					 TEXT_DURATION(waited_us));
			return courier->body.bytes;
		}
		if (courier->verdict != COURIER_BUSY) {
			*refusal = courier->problem;
			break;
		}

		int64_t pause_us = choose_pause_us(courier, backoff_us);

		if (waited_us + pause_us > patience_us(courier)) {
			complain(
				"cannot export to %s: %s; check that it is up, or wait longer with "
				"--retry-for or --follow",
				courier->endpoint->shown, TEXT_SAFE(courier->problem));
			break;
		}
		if (!tries)
			complain("%s: %s; trying again", courier->endpoint->shown,
				 TEXT_SAFE(courier->problem));
		courier_pause(courier->options.stop, pause_us);
		backoff_us = 2 * backoff_us < BACKOFF_MAX_US ? 2 * backoff_us : BACKOFF_MAX_US;
	}
	return NULL;
}

const char *courier_post(struct courier *courier, const char *body, size_t length)
{
	const char *refusal, *answer = courier_offer(courier, body, length, &refusal);

	if (refusal)
		courier->options.complain(
			"cannot export to %s: %s; %s", courier->endpoint->shown, TEXT_SAFE(refusal),
			courier->verdict == COURIER_FOREIGN
				? courier->protocol->if_foreign
				: "check the URL, --headers, --cacert and the server's log");
	return answer;
}
