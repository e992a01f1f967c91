#include "timeline/look/unopened.h"

#include "timeline/conn/horizon.h"
#include "timeline/conn/opening.h"
#include "timeline/join/unread.h"

/* Its opening, if the connection began with TLS and has yet to show a request; else NULL. */
static const struct opening *tls_opening(const struct conn *conn)
{
	const struct opening *opening = conn->stream.opening;

	if (!opening || conn->has_request || conn->is_unseen || conn->stream.is_midway)
		return NULL;
	return opening->preamble.state == PREAMBLE_HANDSHAKE ||
			       opening->preamble.state == PREAMBLE_FINISHED
		       ? opening
		       : NULL;
}

/* When the request began to wait for the server to read it, or 0. */
static uint64_t waiting_since(const struct model *model, const struct conn *conn)
{
	const struct opening *opening = tls_opening(conn);

	/* A TLS library may take a request from the socket before the server asks for it. */
	if (opening && opening->is_bound && opening->preamble.has_application_data &&
	    !model_tls_is_partial(model))
		return opening->data_read_mono_ns;
	return horizon_has_unread_request(&conn->stream) ? unread_since(model, conn) : 0;
}

static bool is_in_handshake(const struct model *model, const struct conn *conn)
{
	const struct opening *opening = tls_opening(conn);

	/* After an encrypted record, the handshake may have ended unseen. */
	return opening && opening->preamble.state == PREAMBLE_HANDSHAKE && !conn->tls_mono_ns &&
	       !opening->preamble.encrypted_records && conn->hello_mono_ns &&
	       conn->hello_mono_ns + HANDSHAKE_MAX_NS > model->now_mono_ns &&
	       conn->hello_mono_ns + DOUBT_NS > model->doubt_until_mono_ns;
}

struct exchange *unopened_sketch(struct model *model, struct conn *conn, struct sketch *sketch)
{
	if (conn->side != SIDE_EDGE || conn->left_mono_ns || conn->closed_mono_ns ||
	    conn->is_written_off)
		return NULL;

	uint64_t since_mono_ns = waiting_since(model, conn);

	if (!since_mono_ns && !is_in_handshake(model, conn))
		return NULL;

	struct exchange *exchange = lifetime_sketch(model, conn, sketch);

	exchange->request.first_byte_mono_ns = since_mono_ns;
	exchange->awaits_plaintext = tls_opening(conn);
	return exchange;
}

bool unopened_awaits_server(const struct exchange *exchange)
{
	const struct conn *conn = exchange->conn;

	return exchange->awaits_plaintext && !conn->tls_mono_ns && !conn->stream.offset[WRITES] &&
	       !conn->stream.opening->preamble.skip;
}
