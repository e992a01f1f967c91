#include "timeline/conn/hints.h"

static struct conn_hint *hint_for(const struct model *model, uint64_t conn_id)
{
	struct kernel_shared *shared = model->options.shared;
	struct conn_hint *hint = shared ? &shared->hints[conn_id % HINT_SLOTS] : NULL;

	if (hint && hint->conn != conn_id) {
		*hint = (struct conn_hint){0};
		__atomic_store_n(&hint->conn, conn_id, __ATOMIC_RELEASE);
	}
	return hint;
}

void hints_skip(const struct model *model, const struct conn *conn, int direction, uint64_t count)
{
	struct conn_hint *hint = hint_for(model, conn->id);
	uint64_t offset = conn->stream.offset[direction];

	if (!hint)
		return;
	if (hint->decrypted != conn->stream.is_decrypted)
		hint->skip_until[READS] = hint->skip_until[WRITES] = 0;
	hint->skip_until[direction] = count > UINT64_MAX - offset ? UINT64_MAX : offset + count;
	__atomic_store_n(&hint->decrypted, conn->stream.is_decrypted, __ATOMIC_RELEASE);
}

void hints_describe(const struct model *model, uint64_t conn_id)
{
	struct conn_hint *hint = hint_for(model, conn_id);

	if (hint)
		hint->describe = true;
}
