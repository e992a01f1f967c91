/* What an app's workers were busy with, so that a request in their queue can name it. */
#pragma once

#include "timeline/model/exchange.h"

struct workers *workers_new(void);
void workers_free(struct workers *workers);

/* An app has begun, or has finished, with this request. A second leave does nothing. */
void workers_enter(struct workers *workers, struct app_request *app);
void workers_leave(struct workers *workers, struct app_request *app, uint64_t now_mono_ns);

/* Copies the path that took most of the time of the workers behind `conn` between these times. */
void workers_held_by(const struct workers *workers, const struct conn *conn, uint64_t from_mono_ns,
		     uint64_t to_mono_ns, char path[RECORD_PATH_SIZE]);
