#include "export/courier.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/complaint.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/time.h"
#include "base/url.h"

#define PATIENCE_US (60 * SECOND_US)
/* A server that has never answered is more likely mistyped than restarting. */
#define FIRST_PATIENCE_US (5 * SECOND_US)
#define BACKOFF_MIN_US (SECOND_US / 4)
#define BACKOFF_MAX_US (10 * SECOND_US)
#define RETRY_AFTER_MAX_S 3600
#define CONNECT_TIMEOUT_S 10L
#define POST_TIMEOUT_S 30L
#define HEADERS_SIZE 16384

struct courier {
	struct courier_options options;
	const struct courier_protocol *protocol;
	CURL *curl;
	CURLU *url;
	struct curl_slist *headers;
	bool has_answered;
	char shown_url[URL_SHOWN_SIZE];
	char answer[64 << 10];
	size_t answer_length;
	char problem[CURL_ERROR_SIZE + 64];
};

enum try_result {
	TRY_DONE,
	TRY_AGAIN,
	TRY_REFUSED
};

void courier_pause(const volatile sig_atomic_t *stop, int64_t duration_us)
{
	int64_t end_mono_us = time_now_us(CLOCK_MONOTONIC) + duration_us, left_us;

	/* In slices, since the signal may come between the test and the sleep. */
	while (!*stop && (left_us = end_mono_us - time_now_us(CLOCK_MONOTONIC)) > 0)
		usleep(left_us < SECOND_US / 2 ? left_us : SECOND_US / 2);
}

static size_t keep_answer(char *data, size_t size, size_t count, void *context)
{
	struct courier *courier = context;
	size_t room = sizeof(courier->answer) - 1 - courier->answer_length;
	size_t kept = size * count < room ? size * count : room;

	memcpy(courier->answer + courier->answer_length, data, kept);
	courier->answer_length += kept;
	courier->answer[courier->answer_length] = '\0';
	return size * count;
}

static bool set_url(struct courier *courier)
{
	const struct courier_protocol *protocol = courier->protocol;
	char *scheme = NULL, *path = NULL;
	bool good = !curl_url_set(courier->url, CURLUPART_URL, courier->options.url, 0) &&
		    !curl_url_get(courier->url, CURLUPART_SCHEME, &scheme, 0) &&
		    !curl_url_get(courier->url, CURLUPART_PATH, &path, 0) &&
		    (!strcmp(scheme, "http") || !strcmp(scheme, "https"));

	if (good && protocol->default_path && !strcmp(path, "/"))
		curl_url_set(courier->url, CURLUPART_PATH, protocol->default_path, 0);
	if (good && protocol->query)
		curl_url_set(courier->url, CURLUPART_QUERY, protocol->query, CURLU_APPENDQUERY);
	curl_free(scheme);
	curl_free(path);
	if (good)
		url_without_secrets(courier->options.url, courier->shown_url);
	else
		courier->options.complain(
			"cannot use that URL; give one such as http://HOST:PORT or https://HOST");
	return good;
}

/* False for a line that is not a header. Empty lines and comments are passed over. */
static bool add_header(struct courier *courier, char *line)
{
	line += strspn(line, " \t");
	for (char *end = line + strlen(line); end > line && isblank((unsigned char)end[-1]);)
		*--end = '\0';
	if (!*line || *line == '#')
		return true;

	size_t name_length = strcspn(line, ": \t");

	if (!name_length || line[name_length] != ':')
		return false;
	courier->headers = curl_slist_append(courier->headers, line);
	return true;
}

/* A complaint gives a line's number and not its text, which may hold a secret. */
static bool add_headers(struct courier *courier, const char *path, char *text)
{
	static const char bom[] = "\xef\xbb\xbf";

	if (!strncmp(text, bom, strlen(bom)))
		text += strlen(bom);
	for (int number = 1; text; number++) {
		bool crlf = !strncmp(text + strcspn(text, "\r\n"), "\r\n", 2);

		if (!add_header(courier, strsep(&text, "\r\n"))) {
			courier->options.complain("%s, line %d: not a header; write Name: value",
						  path, number);
			return false;
		}
		if (crlf)
			text++;
	}
	if (!courier->headers)
		courier->options.complain("%s holds no header; write lines of Name: value", path);
	return courier->headers;
}

static bool read_headers(struct courier *courier, const char *path)
{
	FILE *file = fopen(path, "re");
	char text[HEADERS_SIZE] = "";
	size_t length = file ? fread(text, 1, sizeof(text), file) : 0;
	bool good = false;

	if (!file || ferror(file))
		courier->options.complain("cannot read %s: %s; check --headers", path,
					  strerror(errno));
	else if (length == sizeof(text) || strlen(text) != length)
		courier->options.complain("%s is not UTF-8 text of under 16 KB; check --headers",
					  path);
	else
		good = add_headers(courier, path, text);
	if (file)
		fclose(file);
	return good;
}

static void set_transfer(struct courier *courier)
{
	CURL *curl = courier->curl;

	courier->headers = curl_slist_append(courier->headers, courier->protocol->content_type);
	courier->headers = curl_slist_append(courier->headers, "Expect:");
	curl_easy_setopt(curl, CURLOPT_CURLU, courier->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, courier->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "hooklag/" HOOKLAG_VERSION);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, POST_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, courier);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, courier->problem);
	if (courier->options.cacert)
		curl_easy_setopt(curl, CURLOPT_CAINFO, courier->options.cacert);
}

struct courier *courier_open(const struct courier_options *options,
			     const struct courier_protocol *protocol)
{
	struct courier *courier = memory_checked(calloc(1, sizeof(*courier)));

	courier->options = *options;
	courier->protocol = protocol;
	courier->curl = memory_checked(curl_easy_init());
	courier->url = memory_checked(curl_url());
	if (set_url(courier) &&
	    (!options->headers_path || read_headers(courier, options->headers_path))) {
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
	curl_url_cleanup(courier->url);
	curl_slist_free_all(courier->headers);
	free(courier);
}

static enum try_result try_once(struct courier *courier)
{
	long status = 0;

	courier->answer_length = 0;
	courier->answer[0] = '\0';

	CURLcode code = curl_easy_perform(courier->curl);

	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		return TRY_REFUSED;
	if (code != CURLE_OK)
		return TRY_AGAIN;
	courier->has_answered = true;
	curl_easy_getinfo(courier->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status / 100 == 2)
		return TRY_DONE;
	snprintf(courier->problem, sizeof(courier->problem), "HTTP %ld%s%.*s", status,
		 courier->answer_length ? ", " : "", (int)strcspn(courier->answer, "\r\n"),
		 courier->answer);
	return courier->protocol->worth_retrying(status, courier->answer) ? TRY_AGAIN : TRY_REFUSED;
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
		enum try_result result = try_once(courier);
		int64_t waited_us = time_now_us(CLOCK_MONOTONIC) - start_mono_us;

		if (result == TRY_DONE) {
			if (tries)
				complain("%s is back after %s", courier->shown_url,
					 TEXT_DURATION(waited_us));
			return courier->answer;
		}
		if (result == TRY_REFUSED) {
			*refusal = courier->problem;
			break;
		}

		int64_t pause_us = choose_pause_us(courier, backoff_us);

		if (waited_us + pause_us > patience_us(courier)) {
			complain(
				"cannot export to %s: %s; check that it is up, or wait longer with "
				"--retry-for or --follow",
				courier->shown_url, TEXT_SAFE(courier->problem));
			break;
		}
		if (!tries)
			complain("%s: %s; trying again", courier->shown_url,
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
		courier->options.complain("cannot export to %s: %s; check the URL, --headers, "
					  "--cacert and the server's log",
					  courier->shown_url, TEXT_SAFE(refusal));
	return answer;
}
