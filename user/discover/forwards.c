#include "discover/forwards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/memory.h"

/* Reads a port, and moves `text` past it. 0 if there is none. */
static uint16_t take_port(char **text)
{
	unsigned long port = strtoul(*text, text, 10);

	return port <= UINT16_MAX ? port : 0;
}

uint16_t forwards_of_docker_proxy(char *words, uint16_t port, struct in6_addr *address)
{
	bool is_tcp = true, has_port = false, has_address = false;
	uint16_t inner_port = 0;
	const char *flag = "";

	for (char *word; (word = strsep(&words, " =")); flag = word + strspn(word, "-")) {
		char *rest = word;

		if (!strcmp(flag, "proto"))
			is_tcp = !strcmp(word, "tcp");
		else if (!strcmp(flag, "host-port"))
			has_port = take_port(&rest) == port;
		else if (!strcmp(flag, "container-port"))
			inner_port = take_port(&rest);
		else if (!strcmp(flag, "container-ip"))
			has_address = endpoint_parse_address(word, address);
	}
	return is_tcp && has_port && has_address ? inner_port : 0;
}

/* "[ADDRESS/]FIRST[-LAST][:INNER_FIRST[-INNER_LAST]],..."; 0 unless it maps the port. */
static uint16_t map_by_spec(char *spec, uint16_t port)
{
	char *slash = strchr(spec, '/');

	spec = slash ? slash + 1 : spec;
	for (char *range; (range = strsep(&spec, ","));) {
		uint16_t first = take_port(&range), last = first;

		if (*range == '-') {
			range++;
			last = take_port(&range);
		}
		if (!first || port < first || port > last || *range++ != ':')
			continue;
		return take_port(&range) + (port - first);
	}
	return 0;
}

/* pasta keeps the number of every port that no -t maps to another. */
uint16_t forwards_of_pasta(char *words, uint16_t port)
{
	uint16_t inner_port = 0;
	bool is_spec = false;

	for (char *word; !inner_port && (word = strsep(&words, " ="));) {
		if (is_spec)
			inner_port = map_by_spec(word, port);
		else if (!strncmp(word, "-t", 2))
			inner_port = map_by_spec(word + 2, port);
		is_spec = !strcmp(word, "-t") || !strcmp(word, "--tcp-ports");
	}
	return inner_port ? inner_port : port;
}

/* Both files have a map such as {"80/tcp": [{"HostIp": "", "HostPort": "8080"}]}. */
struct bindings {
	uint16_t port, key_port, inner_port;
	bool is_at_host_port;
};

static int on_key(void *context, const unsigned char *text, size_t length)
{
	struct bindings *bindings = context;
	char key[16], *rest = key;

	snprintf(key, sizeof(key), "%.*s", (int)length, text);

	uint16_t port = take_port(&rest);

	bindings->is_at_host_port = !strcmp(key, "HostPort");
	if (!bindings->is_at_host_port && strcmp(key, "HostIp") != 0)
		bindings->key_port = strcmp(rest, "/tcp") ? 0 : port;
	return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	struct bindings *bindings = context;
	char value[16], *rest = value;

	snprintf(value, sizeof(value), "%.*s", (int)length, text);
	if (bindings->is_at_host_port && take_port(&rest) == bindings->port && !*rest)
		bindings->inner_port = bindings->key_port;
	return !bindings->inner_port;
}

uint16_t forwards_of_docker_file(const char *json, uint16_t port)
{
	static const yajl_callbacks callbacks = {.yajl_string = on_string, .yajl_map_key = on_key};
	struct bindings bindings = {.port = port};
	yajl_handle parser = memory_checked(yajl_alloc(&callbacks, NULL, &bindings));

	yajl_parse(parser, (const unsigned char *)json, strlen(json));
	yajl_free(parser);
	return bindings.inner_port;
}
