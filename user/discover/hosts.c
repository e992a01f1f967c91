#include "discover/hosts.h"

#include <arpa/inet.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/memory.h"
#include "discover/config.h"
#include "discover/mapping.h"

#define KERNEL_MINOR_BITS 20

static size_t look_up(pid_t pid, const char *name, struct endpoint *endpoints, size_t count_max)
{
	char *text = config_load(pid, "/etc/hosts");
	struct statements lines = {text ? text : "", SYNTAX_LINES, 0};
	struct statement *line = memory_checked(malloc(sizeof(*line)));
	size_t count = 0;

	while (statements_next(&lines, line))
		for (size_t i = 1; i < line->count && count < count_max; i++)
			if (!strcasecmp(line->words[i], name))
				count += endpoint_parse_address(line->words[0],
								&endpoints[count].address);
	free(line);
	free(text);
	return count;
}

size_t hosts_resolve(pid_t pid, const char *text, uint16_t default_port, struct endpoint *endpoints,
		     size_t count_max)
{
	const char *colon = strrchr(text, ':');
	bool has_port = colon && !strchr(colon, ']'), has_brackets = *text == '[';
	int length = (int)(has_port ? (size_t)(colon - text) : strlen(text)) - 2 * has_brackets;
	char host[CONFIG_NAME_SIZE], *end = "";
	unsigned long port = has_port ? strtoul(colon + 1, &end, 10) : default_port;

	if (!*text || *end || !port || port > UINT16_MAX || length < 0)
		return 0;
	snprintf(host, sizeof(host), "%.*s", length, text + has_brackets);

	size_t count = endpoint_parse_address(host, &endpoints->address)
			       ? 1
			       : look_up(pid, host, endpoints, count_max);

	if (!count && (!*host || !strcmp(host, "localhost")))
		count = endpoint_parse_address("127.0.0.1", &endpoints->address);
	for (size_t i = 0; i < count; i++)
		endpoints[i].port = port;
	return count;
}

/* In fib_trie an address has a line, and each of its routes a further one. */
static bool has_ipv4(FILE *table, const struct in6_addr *address)
{
	struct in6_addr listed = {0};
	char line[256], text[INET6_ADDRSTRLEN];

	while (fgets(line, sizeof(line), table)) {
		if (sscanf(line, " |-- %45s", text) == 1)
			endpoint_parse_address(text, &listed);
		else if (strstr(line, "/32 host LOCAL") && IN6_ARE_ADDR_EQUAL(&listed, address))
			return true;
	}
	return false;
}

static bool has_ipv6(FILE *table, const struct in6_addr *address)
{
	char line[256], digits[2 * sizeof(*address) + 1];

	for (size_t i = 0; i < sizeof(*address); i++)
		snprintf(digits + 2 * i, sizeof(digits) - 2 * i, "%02x", address->s6_addr[i]);
	while (fgets(line, sizeof(line), table))
		if (!strncmp(line, digits, strlen(digits)))
			return true;
	return false;
}

bool hosts_has_address(pid_t pid, const struct in6_addr *address)
{
	bool is_v4 = IN6_IS_ADDR_V4MAPPED(address);
	char path[64];

	if (is_v4 ? address->s6_addr[12] == 127 || !address->s6_addr32[3]
		  : IN6_IS_ADDR_LOOPBACK(address))
		return true;
	snprintf(path, sizeof(path), "/proc/%d/net/%s", pid, is_v4 ? "fib_trie" : "if_inet6");

	FILE *table = fopen(path, "re");
	bool has = table && (is_v4 ? has_ipv4 : has_ipv6)(table, address);

	if (table)
		fclose(table);
	return has;
}

uint64_t hosts_socket_file(pid_t pid, const char *path)
{
	int handle = mapping_find_path(pid, path);
	struct stat file = {0};
	uint64_t identity = 0;

	if (handle >= 0 && !fstat(handle, &file) && S_ISSOCK(file.st_mode)) {
		struct unix_diag_vfs vfs = {.udiag_vfs_ino = file.st_ino,
					    .udiag_vfs_dev = major(file.st_dev)
								     << KERNEL_MINOR_BITS |
							     minor(file.st_dev)};

		memcpy(&identity, &vfs, sizeof(identity));
	}
	if (handle >= 0)
		close(handle);
	return identity;
}
