#include "discover/forwards.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "container/files.h"

#define DATA_ROOT_SIZE 1024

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

struct binding {
	uint16_t port, inner_port;
};

/* Both files have a map such as {"80/tcp": [{"HostIp": "", "HostPort": "8080"}]}. */
static void visit_binding(void *context, const char *keys, const char *value, size_t length)
{
	static const char *const maps[] = {"/PortBindings/", "/NetworkSettings/Ports/"};
	struct binding *binding = context;
	char wanted[8];

	if ((size_t)snprintf(wanted, sizeof(wanted), "%u", binding->port) != length ||
	    memcmp(value, wanted, length) != 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		if (strncmp(keys, maps[i], strlen(maps[i])) != 0)
			continue;

		char *rest = (char *)keys + strlen(maps[i]);
		uint16_t port = take_port(&rest);

		if (!strcmp(rest, "/tcp/HostPort"))
			binding->inner_port = port;
	}
}

static void visit_daemon(void *data_root, const char *keys, const char *value, size_t length)
{
	if (!strcmp(keys, "/data-root"))
		snprintf(data_root, DATA_ROOT_SIZE, "%.*s", (int)length, value);
}

/* The first file is written before the container starts. Only the second has ports that Docker
 * chose. */
uint16_t forwards_of_dockerd(char *words, int root, const char *container_id, uint16_t port)
{
	static const char *const names[] = {"hostconfig.json", "config.v2.json"};
	char data_root[DATA_ROOT_SIZE] = "/var/lib/docker", path[PATH_MAX];
	struct binding binding = {.port = port};
	const char *flag = "";

	container_read_json(root, "/etc/docker/daemon.json", visit_daemon, data_root);
	for (char *word; (word = strsep(&words, " =")); flag = word)
		if (!strcmp(flag, "--data-root"))
			snprintf(data_root, sizeof(data_root), "%s", word);
	for (size_t i = 0; i < ARRAY_SIZE(names) && !binding.inner_port; i++) {
		snprintf(path, sizeof(path), "%s/containers/%s/%s", data_root, container_id,
			 names[i]);
		container_read_json(root, path, visit_binding, &binding);
	}
	return binding.inner_port;
}
