/* The verdict of a running trace on what is happening now, open callbacks included. */
#pragma once

#include "diagnose/verdict.h"

struct running_verdict {
	const struct verdict *verdict; /* never NULL */
	const char *peer;   /* the service or upstream that it blames, or ""; escape it */
	int64_t from_at;    /* it judges the callbacks since then */
	int64_t changed_at; /* when it last came to say something else */
	bool is_new;	    /* that was at this look */
};
