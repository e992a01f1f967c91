/* A user's rules for the requests under one path, from flags or a config section. */
#pragma once

/* NULL is "not given". */
struct provider_route {
	const char *path; /* a prefix; the longest wins; NULL covers every path */
	const char *name; /* a built-in profile, or the name to give a custom sender */
	const char *id, *type, *paid_at, *sent_at; /* json:a.b, form:name, xml:name, header:Name */
	const char *zone;
};
