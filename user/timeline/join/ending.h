/* How exchanges end, and with which outcome a pending request is then written. */
#pragma once

#include "timeline/join/joiner.h"

/* The answer's last byte has passed. */
void ending_answered(struct joiner *joiner, struct exchange *exchange);
/* More of an answer that cannot be read has passed. Any of its writes may be its last. */
void ending_opaque_answer(struct joiner *joiner, struct exchange *exchange,
			  const struct stamp *stamp);
/* The body of a request that was answered early has ended, or will be read no further. */
void ending_body_after_answer(struct joiner *joiner, struct exchange *exchange);
/* One side has cancelled this exchange and kept the connection, as HTTP/2 and FastCGI allow. */
void ending_reset(struct joiner *joiner, struct exchange *exchange, bool by_client);
/* Some of its events are missing. A pending request is counted as lost, and gets no record. */
void ending_lost(struct joiner *joiner, struct exchange *exchange);
/* It was no exchange that can be timed. It gets no record, and is not counted. */
void ending_withdraw(struct joiner *joiner, struct exchange *exchange);

/* The sender has sent a FIN or a reset. It may still be reading, so an answer can yet count. */
void ending_sender_left(struct joiner *joiner, struct exchange *exchange);
void ending_conn_closed(struct joiner *joiner, struct exchange *exchange);

/* Writes a pending request by what is known now. Does nothing with any other exchange. */
void ending_conclude(struct joiner *joiner, struct exchange *exchange);
/* Whether an open request's answer may have ended where that cannot be seen. */
bool ending_may_have_passed(const struct model *model, const struct exchange *exchange);
