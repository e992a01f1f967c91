#include "discover/dialects.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "bpf/role_events.h"

/* A port that no listener has, for a section that listens on a unix socket. */
#define NO_PORT 1

static struct config_section *current(struct config *config)
{
	return &config->sections[config->section];
}

static bool has_word(const struct statement *statement, const char *word)
{
	for (size_t i = 1; i < statement->count; i++)
		if (!strcasecmp(statement->words[i], word))
			return true;
	return false;
}

static bool starts_with(const char *text, const char *start)
{
	return !strncasecmp(text, start, strlen(start));
}

static void take_nginx(struct config *config, const struct statement *statement)
{
	static const struct {
		const char *directive;
		enum upstream_protocol protocol;
	} passes[] = {
		{"proxy_pass", UPSTREAM_HTTP}, {"fastcgi_pass", UPSTREAM_FASTCGI},
		{"grpc_pass", UPSTREAM_HTTP},  {"uwsgi_pass", UPSTREAM_UWSGI},
		{"scgi_pass", UPSTREAM_SCGI},
	};
	const char *first = statement->words[1];

	if (statement->opens && config->depth == 1)
		config->in_stream = statement_is(statement, "stream");
	else if (statement->opens && statement_is(statement, "server"))
		config_begin_section(config, "", false)->passes_bytes = config->in_stream;
	else if (statement->opens && statement_is(statement, "upstream"))
		config_begin_section(config, first, true);
	else if (statement_is(statement, "include"))
		config_include(config, first, false);
	else if (statement_is(statement, "listen"))
		config_add_port(config, first, starts_with(first, "unix:") ? NO_PORT : 80);
	else if (starts_with(statement->words[0], "balancer_by_lua"))
		config_add_route(config, statement, "", UPSTREAM_UNKNOWN);
	else if (statement_is(statement, "server") && current(config)->is_pool &&
		 !has_word(statement, "down"))
		config_add_route(config, statement, first, UPSTREAM_UNKNOWN);
	for (size_t i = 0; i < ARRAY_SIZE(passes); i++)
		if (statement_is(statement, passes[i].directive))
			config_add_route(config, statement, first, passes[i].protocol);
	config->streams_bodies |=
		config->in_stream || statement_is(statement, "grpc_pass") ||
		(strstr(statement->words[0], "_request_buffering") && has_word(statement, "off"));
}

static bool begins_haproxy_section(struct config *config, const struct statement *statement)
{
	static const char *const others[] = {"global", "defaults", "peers",   "resolvers",
					     "ring",   "mailers",  "program", "log-forward"};
	bool is_backend = statement_is(statement, "backend");

	if (is_backend || statement_is(statement, "frontend") ||
	    statement_is(statement, "listen")) {
		config_begin_section(config,
				     statement_is(statement, "frontend") ? "" : statement->words[1],
				     is_backend)
			->passes_bytes = config->in_stream;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (!statement_is(statement, others[i]))
			continue;
		/* The mode is TCP until the defaults give another. */
		config->in_stream |=
			statement_is(statement, "defaults") || config->section_count == 1;
		config_begin_section(config, "", true);
		return true;
	}
	return false;
}

static void add_haproxy_ports(struct config *config, const char *list)
{
	char address[STATEMENT_WORD_SIZE];

	for (; *list; list += *list == ',') {
		int length = (int)strcspn(list, ",");

		snprintf(address, sizeof(address), "%.*s", length, list);
		config_add_port(config, address, NO_PORT);
		list += length;
	}
}

static void take_haproxy(struct config *config, const struct statement *statement)
{
	const char *first = statement->words[1], *second = statement->words[2];

	if (begins_haproxy_section(config, statement))
		return;
	if (statement_is(statement, "mode")) {
		current(config)->passes_bytes = strcmp(first, "http") != 0;
		if (current(config)->is_pool && !current(config)->name[0])
			config->in_stream = current(config)->passes_bytes;
	} else if (statement_is(statement, "bind")) {
		add_haproxy_ports(config, first);
	} else if (statement_is(statement, "default_backend") ||
		   statement_is(statement, "use_backend")) {
		config_add_route(config, statement, first, UPSTREAM_HTTP);
	} else if (statement_is(statement, "server-template")) {
		config_add_route(config, statement, "", UPSTREAM_UNKNOWN);
	} else if (statement_is(statement, "server") && !has_word(statement, "disabled")) {
		config_add_route(config, statement, second,
				 has_word(statement, "ssl")    ? UPSTREAM_TLS
				 : has_word(statement, "fcgi") ? UPSTREAM_FASTCGI
							       : UPSTREAM_HTTP);
	}
}

static void take_apache_block(struct config *config, const struct statement *statement)
{
	char name[CONFIG_NAME_SIZE] = "";

	if (statement_is(statement, "<VirtualHost")) {
		config_begin_section(config, "", false);
		for (size_t i = 1; i < statement->count; i++)
			if (*statement->words[i] != '>')
				config_add_port(config, statement->words[i], 0);
		config->outer_section = config->section;
	} else if (statement_is(statement, "</VirtualHost>")) {
		config->section = config->outer_section = 0;
	} else if (statement_is(statement, "<Proxy") &&
		   sscanf(statement->words[1], "balancer://%127[^/>]", name) == 1) {
		config_begin_section(config, name, true);
	} else if (statement_is(statement, "</Proxy>")) {
		config->section = config->outer_section;
	}
}

static bool is_proxy_flag(const char *flags)
{
	return strcasestr(flags, "[P]") || strcasestr(flags, "[P,") || strcasestr(flags, ",P]") ||
	       strcasestr(flags, ",P,") || strcasestr(flags, "proxy");
}

static void take_apache_handler(struct config *config, const struct statement *statement)
{
	const char *handler = statement->words[1];

	if (starts_with(handler, "proxy:"))
		config_add_route(config, statement, handler + strlen("proxy:"), UPSTREAM_HTTP)
			->takes_all_scripts = true;
	/* Of two handlers for PHP's files, the later wins. */
	for (size_t i = 0; !strcmp(handler, "application/x-httpd-php") && i < config->route_count;
	     i++)
		if (!config->section || config->routes[i].section == config->section)
			config->routes[i].takes_all_scripts = false;
}

static void take_apache(struct config *config, const struct statement *statement)
{
	const char *first = statement->words[1], *second = statement->words[2];

	if (statement->words[0][0] == '<') {
		take_apache_block(config, statement);
	} else if (statement_is(statement, "ServerRoot")) {
		snprintf(config->folder, sizeof(config->folder), "%s", first);
	} else if (starts_with(statement->words[0], "Include")) {
		config_include(config, first, statement_is(statement, "IncludeOptional"));
	} else if (statement_is(statement, "ProxyPass") ||
		   statement_is(statement, "ProxyPassMatch") ||
		   statement_is(statement, "BalancerMember")) {
		/* Inside a block, the path or the balancer's name is left out. */
		const char *url = strstr(second, "://") ? second : first;

		if (strstr(url, "://"))
			config_add_route(config, statement, url, UPSTREAM_HTTP)->takes_all_scripts =
				!strcmp(first, "/") || strstr(first, ".php");
	} else if (statement_is(statement, "RewriteRule") && is_proxy_flag(statement->words[3])) {
		config_add_route(config, statement, second, UPSTREAM_HTTP);
	} else if (statement_is(statement, "SetHandler") || statement_is(statement, "AddHandler")) {
		take_apache_handler(config, statement);
	} else if (statement_is(statement, "JkMount") || statement_is(statement, "JkMountFile") ||
		   statement_is(statement, "FcgidWrapper") || statement_is(statement, "Use")) {
		/* mod_jk, mod_fcgid and macros find their upstreams in ways of their own. */
		config_add_route(config, statement, "", UPSTREAM_UNKNOWN);
	}
}

static void add_caddy_site(struct config *config, const struct statement *statement)
{
	/* The global options have no address. Any site may import a snippet, so it serves all. */
	config_begin_section(config, "", !statement->count);
	for (size_t i = 0; i < statement->count && statement->words[0][0] != '('; i++)
		config_add_port(config, statement->words[i],
				starts_with(statement->words[i], "http://") ? 80 : 443);
}

static void add_caddy_upstreams(struct config *config, const struct statement *statement)
{
	for (size_t i = 1; i < statement->count; i++)
		if (!strchr("/@*", statement->words[i][0]))
			config_add_route(config, statement, statement->words[i],
					 config->block_protocol);
}

static void take_caddy(struct config *config, const struct statement *statement)
{
	bool is_php = statement_is(statement, "php_fastcgi");
	/* A file with one site needs no braces around it. Its address is then its first line. */
	bool has_braces = !config->has_lone_site &&
			  (statement->opens || config->depth || statement_is(statement, "import"));

	if (!has_braces && !config->has_lone_site) {
		config->has_lone_site = true;
		config->is_whole &= statement->words[0][0] != '{'; /* it is JSON */
	} else if (has_braces && statement->opens && config->depth == 1) {
		add_caddy_site(config, statement);
	} else if (is_php || statement_is(statement, "reverse_proxy")) {
		config->block_protocol = is_php ? UPSTREAM_FASTCGI : UPSTREAM_HTTP;
		add_caddy_upstreams(config, statement);
	} else if (statement_is(statement, "to")) {
		add_caddy_upstreams(config, statement);
	} else if (statement_is(statement, "dynamic")) {
		config_add_route(config, statement, "", UPSTREAM_UNKNOWN);
	} else if (statement_is(statement, "import")) {
		config_include(config, statement->words[1], true);
	} else if (statement_is(statement, "apps")) {
		config->is_whole = false; /* it is JSON */
	}
}

static const struct config_dialect nginx = {SYNTAX_SEMICOLONS,
					    {"-c"},
					    {"../conf/nginx.conf", "/etc/nginx/nginx.conf"},
					    take_nginx,
					    true};
static const struct config_dialect haproxy = {SYNTAX_LINES, {"-f"}, {NULL}, take_haproxy, false};
static const struct config_dialect caddy = {
	SYNTAX_LINE_BLOCKS, {"--config", "-config"}, {NULL}, take_caddy, false};
static const struct config_dialect apache = {SYNTAX_LINES,
					     {"-f"},
					     {"../conf/httpd.conf", "/etc/apache2/apache2.conf",
					      "/etc/httpd/conf/httpd.conf",
					      "/etc/apache2/httpd.conf"},
					     take_apache,
					     false};

const struct config_dialect *dialect_of(const char *process_name)
{
	char name[16] = "";

	snprintf(name, sizeof(name), "%s", process_name);
	if (may_be_apache(name))
		return &apache;
	if (!strcmp(name, "nginx") || !strcmp(name, "openresty"))
		return &nginx;
	if (!strcmp(name, "haproxy"))
		return &haproxy;
	return strcmp(name, "caddy") ? NULL : &caddy;
}
