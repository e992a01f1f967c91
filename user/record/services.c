#include "record/services.h"

#include <string.h>

#define NAMES_MAX 6
#define PORTS_MAX 4

/* clang-format off */
static const struct {
	const char *processes[NAMES_MAX]; /* how their names start */
	uint16_t ports[PORTS_MAX];
	const char *paths[NAMES_MAX];	  /* a part of a unix socket's path */
} services[SERVICE_COUNT] = {
	[SERVICE_POSTGRESQL] = {{"postgres", "postmaster", "pgbouncer", "pgpool", "pgcat"},
				{5432, 6432}, {".s.PGSQL."}},
	[SERVICE_MYSQL] = {{"mysqld", "mariadbd", "proxysql", "mysqlrouter"}, {3306, 33060, 6033},
			   {"mysql", "mariadb"}},
	[SERVICE_REDIS] = {{"redis-server", "valkey-server", "keydb-server"}, {6379, 6380, 26379},
			   {"redis", "valkey"}},
	[SERVICE_MEMCACHED] = {{"memcached"}, {11211}, {"memcached"}},
	[SERVICE_MONGODB] = {{"mongod", "mongos"}, {27017, 27018}, {"mongodb-"}},
	[SERVICE_AMQP] = {.ports = {5672, 5671}},
	[SERVICE_KAFKA] = {.ports = {9092}},
	[SERVICE_SMTP] = {{"exim", "smtpd"}, {25, 465, 587}},
	[SERVICE_DNS] = {.ports = {53, 853}, .paths = {"io.systemd.Resolve"}},
	[SERVICE_HTTP] = {.ports = {80}},
	[SERVICE_HTTPS] = {.ports = {443}},
};
/* clang-format on */

static bool has_process(enum service service, const char *process)
{
	for (const char *const *name = services[service].processes; *name; name++)
		if (!strncmp(process, *name, strlen(*name)))
			return true;
	return false;
}

static bool has_address(enum service service, uint16_t port, const char *path, size_t path_size)
{
	for (const char *const *part = services[service].paths; *part; part++)
		if (memmem(path, path_size, *part, strlen(*part)))
			return true;
	for (size_t i = 0; port && i < PORTS_MAX; i++)
		if (services[service].ports[i] == port)
			return true;
	return false;
}

enum service services_find(const char *process, uint16_t port, const char *path, size_t path_size)
{
	for (int service = 0; *process && service < SERVICE_COUNT; service++)
		if (has_process(service, process))
			return service;
	for (int service = 0; service < SERVICE_COUNT; service++)
		if (has_address(service, port, path, path_size))
			return service;
	return SERVICE_NULL;
}
