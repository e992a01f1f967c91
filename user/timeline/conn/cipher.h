/*
 * Times the exchanges on a traced port whose TLS cannot be read, by the turns of its records. A
 * request is the client's records up to the server's next, and its answer is the server's records
 * up to the client's next, or to a silence.
 *
 * TLS 1.3 hides a record's type. An alert or a 100 Continue is told by its size. A session ticket
 * has no fixed size, so where a request came with the handshake's end, the server's next record is
 * in doubt until what follows it decides. A request that is never decided gets no record.
 */
#pragma once

#include "timeline/conn/feed.h"

/* Takes raw bytes of an edge connection, after its opening has. `bytes` may be NULL. */
void cipher_take(const struct feed *feed, const struct io_event *event, const uint8_t *bytes);

/* A TLS library's plaintext is about to take over, starting with a read or with a write. */
void cipher_hand_over(struct joiner *joiner, struct conn *conn, const struct stamp *write);

/* The server has closed the connection. */
void cipher_close(struct joiner *joiner, struct conn *conn);

/* Frees the connection's state, if it has one, and gives up an unanswered request as lost. */
void cipher_drop(struct joiner *joiner, struct conn *conn);
