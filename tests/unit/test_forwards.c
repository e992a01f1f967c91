#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/array.h"
#include "discover/forwards.h"

struct forward {
	const char *text;
	uint16_t inner_port; /* of port 8080 */
};

static struct in6_addr address;

static uint16_t of_docker_proxy(char *text, uint16_t port)
{
	return forwards_of_docker_proxy(text, port, &address);
}

/* The text is the container's only file, under a data root that a flag gives. */
static uint16_t of_docker_file(char *text, uint16_t port)
{
	char folder[] = "/tmp/hooklag-forwards-XXXXXX", words[] = "dockerd --data-root=/ -H fd://";
	int root = open(mkdtemp(folder), O_PATH);

	mkdirat(root, "containers", 0700);

	int fd = openat(root, "containers/config.v2.json", O_WRONLY | O_CREAT, 0600);

	dprintf(fd, "%s", text);
	close(fd);

	uint16_t found = forwards_of_dockerd(words, root, ".", port);

	unlinkat(root, "containers/config.v2.json", 0);
	unlinkat(root, "containers", AT_REMOVEDIR);
	close(root);
	rmdir(folder);
	return found;
}

/* Each text is also read cut at every length, in a buffer of that size, for the sanitizer. */
static void check(uint16_t (*read)(char *, uint16_t), const struct forward *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint16_t found = 0;

		for (size_t length = 0; length <= strlen(cases[i].text); length++) {
			char *text = strndup(cases[i].text, length);

			found = read(text, 8080);
			free(text);
		}
		if (found != cases[i].inner_port)
			fail_msg("%s gave %u", cases[i].text, found);
	}
}

static void docker_proxy_names_an_address_and_a_port(void **state)
{
	static const struct forward cases[] = {
		{"docker-proxy -proto udp -host-port 8080 -container-ip 172.17.0.2 -container-port 80",
		 0},
		{"docker-proxy -host-port 8081 -container-ip 172.17.0.2 -container-port 80", 0},
		{"docker-proxy -host-port 8080 -container-ip 172.17.0.2 -container-port 65616", 0},
		{"docker-proxy -host-port 8080 -container-ip web -container-port 80", 0},
		{"docker-proxy --host-port=8080 --container-ip=fd00::2 --container-port=443", 443},
		{"/usr/bin/docker-proxy -proto tcp -host-ip :: -host-port 8080 -container-ip 172.17.0.2 -container-port 80 -use-listen-fd ",
		 80},
	};
	char text[RECORD_ADDRESS_SIZE];

	(void)state;
	check(of_docker_proxy, cases, ARRAY_SIZE(cases));
	assert_string_equal(endpoint_text(text, &(struct endpoint){.address = address, .port = 80}),
			    "172.17.0.2:80");
}

static void pasta_maps_ranges_and_keeps_other_ports(void **state)
{
	static const struct forward cases[] = {
		{"pasta --config-net -t 8443-8443:443-443 -t 8080-8080:80-80 -u none --netns /run/a",
		 80},
		{"pasta -t 127.0.0.1/8078-8082:78-82", 80},
		{"pasta -t ::1%lo/22,~23,8080:81", 81},
		{"pasta --tcp-ports=8080:82", 82},
		{"pasta -t8080:83", 83},
		{"pasta -u 8080:53 -T 8080:54 -t 8080", 8080},
		{"pasta -t auto", 8080},
		{"pasta 4312", 8080},
	};

	(void)state;
	check(forwards_of_pasta, cases, ARRAY_SIZE(cases));
}

static void dockers_files_bind_tcp_ports(void **state)
{
	static const struct forward cases[] = {
		{"{\"PortBindings\":{\"53/udp\":[{\"HostIp\":\"\",\"HostPort\":\"8080\"}],\"443/tcp\":[{\"HostPort\":\"8443\"}],\"80/tcp\":[{\"HostPort\":\"81\"},{\"HostIp\":\"::\",\"HostPort\":\"8080\"}]}}",
		 80},
		{"{\"NetworkSettings\":{\"Ports\":{\"81/tcp\":[{\"HostPort\":\"8080\"}]}}}", 81},
		{"{\"Config\":{\"Labels\":{\"80/tcp/HostPort\":\"8080\"}}}", 0},
		{"{\"PortBindings\":{\"80/udp\":[{\"HostPort\":\"8080\"}]}}", 0},
		{"{\"PortBindings\":{\"80/tcp\":[{\"HostPort\":\"8080-8090\"}],\"8080/tcp\":null}}",
		 0},
	};

	(void)state;
	check(of_docker_file, cases, ARRAY_SIZE(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(docker_proxy_names_an_address_and_a_port),
		cmocka_unit_test(pasta_maps_ranges_and_keeps_other_ports),
		cmocka_unit_test(dockers_files_bind_tcp_ports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
