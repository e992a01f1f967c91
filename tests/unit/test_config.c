/* The upstreams in proxies' configurations, as people write them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "discover/dialects.h"
#include "discover/hosts.h"
#include "doctor/hops.h"

static char path[] = "/tmp/hooklag-config-XXXXXX";

/* Gives each route as "SECTION>TARGET/PROTOCOL", where a section is its name or its first port. */
static const char *routes_of(const char *server, const char *text)
{
	static char list[4096];
	struct config_dialect dialect = *dialect_of(server);
	FILE *file = fopen(path, "we"), *out = fmemopen(list, sizeof(list), "w");
	struct config config;

	fputs(text, file);
	fclose(file);
	dialect.flags[0] = dialect.flags[1] = NULL;
	dialect.defaults[0] = path;
	config_read(&config, &dialect, getpid());
	for (size_t i = 0; i < config.route_count; i++) {
		const struct config_route *route = &config.routes[i];
		const struct config_section *section = &config.sections[route->section];
		const char *protocol = doctor_protocol_names[route->protocol];

		if (section->is_pool)
			fputs(section->name, out);
		else
			fprintf(out, "%u", section->ports[0]);
		fprintf(out, "%s%s/%s%s ", section->passes_bytes ? "=" : ">", route->target,
			protocol ? protocol : "", route->takes_all_scripts ? "!" : "");
	}
	fputs(config.is_whole ? "whole" : "partial", out);
	fclose(out);
	config_free(&config);
	return list;
}

static void test_nginx(void **state)
{
	(void)state;
	assert_string_equal(
		routes_of("nginx", "http{upstream app{server unix:/run/a.sock fail_timeout=0;\n"
				   "  server 10.0.0.2:80 down;}\n"
				   "server { # proxy_pass http://comment;\n"
				   "  location ~ \"^/a{2}$\" { proxy_pass http://app/$1; }\n"
				   "  if ($x) { return 200 'a;b}'; }\n"
				   "  location /b { fastcgi_pass\n 127.0.0.1:9000; }\n"
				   "  location /c { proxy_pass http://unix:/run/c.sock:/uri; }\n"
				   "  location /d { proxy_pass https://${host}x; }\n"
				   "  listen [::]:443 ssl; }\n"
				   "server { listen 127.0.0.1; uwsgi_pass unix:///run/u.sock; }}\n"
				   "stream { server { listen 5000; proxy_pass db:5432; } }"),
		"app>/run/a.sock/ 443>app/HTTP 443>127.0.0.1:9000/FastCGI 443>/run/c.sock/HTTP "
		"443>/TLS 80>///run/u.sock/uwsgi 5000=db:5432/HTTP whole");
}

static void test_haproxy(void **state)
{
	(void)state;
	assert_string_equal(routes_of("haproxy", "global\n daemon\n"
						 "listen raw\n bind :25\n server a 10.0.0.9:25\n"
						 "defaults\n mode http\n"
						 "peers mine\n server peer 10.0.0.8:1024\n"
						 "frontend web\n bind *:443,*:80 ssl crt /a.pem\n"
						 " use_backend api if { path_beg /api }\n"
						 " use_backend %[req.hdr(host)]\n"
						 "backend api\n server a unix@/run/a.sock\n"
						 " server b [::1]:8443 \\\n  ssl verify none\n"),
			    "25=10.0.0.9:25/HTTP >10.0.0.8:1024/HTTP 443>api/HTTP 443>/HTTP "
			    "api>/run/a.sock/HTTP api>[::1]:8443/TLS whole");
}

static void test_apache(void **state)
{
	(void)state;
	assert_string_equal(
		routes_of(
			"httpd",
			"SetHandler application/x-httpd-php\n"
			"<FilesMatch \".+\\.ph(?:ar|p)$\">\n"
			"  SetHandler \"proxy:unix:/run/php.sock|fcgi://localhost\"\n"
			"</FilesMatch>\n"
			"<VirtualHost _default_:443>\n"
			"  <Proxy \"balancer://pool\">\n BalancerMember ajp://app:8009\n </Proxy>\n"
			"  ServerAdmin it's\n proxypass /static !\n"
			"  ProxyPass /shop balancer://pool/shop\n"
			"  RewriteRule ^/a http://a:81/ [P,L]\n RewriteRule ^/b http://b/ [R]\n"
			"</VirtualHost>\n"
			"<Location /c>\n ProxyPass scgi://127.0.0.1\n</Location>\n"
			"IncludeOptional absent/*.conf\n"),
		"0>/run/php.sock/FastCGI! pool>app:8009/AJP 443>pool/ 443>a:81/HTTP "
		"0>127.0.0.1/SCGI whole");
	assert_string_equal(routes_of("httpd", "SetHandler proxy:fcgi://a:1\n"
					       "SetHandler application/x-httpd-php\n"),
			    "0>a:1/FastCGI whole");
}

static void test_caddy(void **state)
{
	(void)state;
	assert_string_equal(
		routes_of("caddy", "{\n admin off\n}\n"
				   "shop.example {\n reverse_proxy /a/* :8080 b:81 {\n"
				   "  to h2c://c:82\n header_up X {host}\n }\n}\n"
				   "http://old.example {\n php_fastcgi unix//run/p.sock\n}\n"),
		"443>:8080/HTTP 443>b:81/HTTP 443>c:82/HTTP 80>/run/p.sock/FastCGI whole");
	assert_string_equal(routes_of("caddy", "shop.example\nhandle {\n reverse_proxy a:1\n}\n"),
			    "0>a:1/HTTP whole");
	assert_string_equal(routes_of("caddy", "{\"apps\": {}}"), "partial");
	assert_string_equal(routes_of("caddy", "{\n \"apps\": {\n }\n}"), "partial");
}

static void test_no_password_is_kept(void **state)
{
	(void)state;
	assert_string_equal(routes_of("httpd", "ProxyPass /a http://me:pw@a:1/x?key=pw secret=pw\n"
					       "ProxyPass /b http://10.0.0.1:123/4@b/\n"),
			    "0>a:1/HTTP 0>/HTTP whole");
}

static void test_what_is_not_understood_is_not_whole(void **state)
{
	char itself[128];

	(void)state;
	assert_string_equal(routes_of("nginx", "http { server {"), "partial");
	assert_string_equal(routes_of("nginx", "} http { }"), "partial");
	assert_string_equal(routes_of("nginx", "include /absent.conf;"), "partial");
	assert_string_equal(routes_of("nginx", "include /dev/zero;"), "partial");
	assert_string_equal(routes_of("httpd", "Include ${SITES}/*.conf"), "partial");
	snprintf(itself, sizeof(itself), "include %s; include %s;", path, path);
	assert_string_equal(routes_of("nginx", itself), "partial");
}

/* Under the sanitizers, with every dialect. */
static void test_scrambled_text_is_survived(void **state)
{
	static const char *const pieces[] = {"{",
					     "}",
					     ";",
					     "\n",
					     " ",
					     "\"",
					     "'",
					     "\\",
					     "#",
					     "$",
					     "server ",
					     "listen ",
					     "proxy_pass ",
					     "http://",
					     "unix",
					     ":",
					     "@",
					     "|",
					     "[",
					     "ProxyPass ",
					     "<VirtualHost ",
					     "bind ",
					     ",",
					     "backend ",
					     "</Proxy>\n",
					     "/",
					     "reverse_proxy ",
					     "1"};
	static const char *const servers[] = {"nginx", "haproxy", "httpd", "caddy"};
	unsigned short seed[3] = {1};

	(void)state;
	for (int round = 0; round < 400; round++) {
		char text[1024], *end = text;

		for (int i = 0; i < 50; i++)
			end = stpcpy(end,
				     pieces[nrand48(seed) % (sizeof(pieces) / sizeof(*pieces))]);

		const char *routes = routes_of(servers[round % 4], text);

		assert_true(strstr(routes, "whole") || strstr(routes, "partial"));
	}
}

static void test_addresses(void **state)
{
	static const char *const cases[][2] = {{"10.0.0.2", "10.0.0.2:80"},
					       {"[::1]:81", "[::1]:81"},
					       {"[::1]", "[::1]:80"},
					       {":82", "127.0.0.1:82"},
					       {"a.invalid:1", NULL},
					       {"10.0.0.2:70000", NULL},
					       {"10.0.0.2:8x", NULL},
					       {"[", NULL},
					       {"", NULL}};
	char text[RECORD_ADDRESS_SIZE];
	struct endpoint found;

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		assert_int_equal(hosts_resolve(getpid(), cases[i][0], 80, &found, 1),
				 !!cases[i][1]);
		if (cases[i][1])
			assert_string_equal(endpoint_text(text, &found), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_nginx),
		cmocka_unit_test(test_haproxy),
		cmocka_unit_test(test_apache),
		cmocka_unit_test(test_caddy),
		cmocka_unit_test(test_no_password_is_kept),
		cmocka_unit_test(test_what_is_not_understood_is_not_whole),
		cmocka_unit_test(test_scrambled_text_is_survived),
		cmocka_unit_test(test_addresses),
	};

	close(mkstemp(path));

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	unlink(path);
	return failures;
}
