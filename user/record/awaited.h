/*
 * Recent callbacks that a late mark may yet complete. Readers of stored records fold each mark into
 * its callback, but a running trace passes marks on as they come, so its sinks must remember.
 */
#pragma once

#include "record/record.h"

/*
 * As the table fills, a new callback displaces the oldest of the few that share its hash. A request
 * that is no callback goes first, and displaces only its like.
 */
#define AWAITED_MAX 32768

struct awaited_callback {
	int64_t arrived_at, edge_at, received_at, replied_at, handled_at;
	void *context; /* as given to awaited_add */
};

struct awaited;

struct awaited *awaited_new(void);
void awaited_free(struct awaited *awaited);

void awaited_add(struct awaited *awaited, const struct callback *callback, void *context);

/*
 * Folds a mark into its callback, and gives the times as they stood before it, so that the caller
 * can tell which wait the mark ended. False if the callback is not remembered.
 */
bool awaited_fold(struct awaited *awaited, const struct mark *mark,
		  struct awaited_callback *before);

/* Makes room, once no further mark of this callback is of use. */
void awaited_forget(struct awaited *awaited, const char *callback_id);
