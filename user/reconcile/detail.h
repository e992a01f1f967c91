/* The sentence beside each event's state. It is written to be read by the provider too. */
#pragma once

#include "reconcile/reconcile.h"

#define RECONCILE_DETAIL_SIZE 640

/* Says why the event has its state. It may quote a host's name, unescaped. Returns `text`. */
char *reconcile_detail(char text[RECONCILE_DETAIL_SIZE],
		       const struct reconciliation *reconciliation,
		       const struct reconcile_event *event);

/* The result lasts until the end of the enclosing block. */
#define RECONCILE_DETAIL(reconciliation, event)                                                    \
	reconcile_detail((char[RECONCILE_DETAIL_SIZE]){0}, (reconciliation), (event))
