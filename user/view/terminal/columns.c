#include "view/terminal/columns.h"

#include "base/array.h"

const char *const column_names[] = {
	[COLUMN_SENDER] = "sender",
	[COLUMN_PROXY] = "proxy",
	[COLUMN_QUEUE] = "queue",
	[COLUMN_APP] = "app",
};
ARRAY_COVERS(column_names, COLUMN_COUNT);

const enum column column_of[] = {
	[SEGMENT_TCP] = COLUMN_SENDER,	       [SEGMENT_TLS] = COLUMN_SENDER,
	[SEGMENT_SENDER] = COLUMN_SENDER,      [SEGMENT_UPLOAD] = COLUMN_SENDER,
	[SEGMENT_EDGE_BACKLOG] = COLUMN_PROXY, [SEGMENT_EDGE_WAIT] = COLUMN_PROXY,
	[SEGMENT_PROXY] = COLUMN_PROXY,	       [SEGMENT_FAILOVER] = COLUMN_PROXY,
	[SEGMENT_CONNECT] = COLUMN_PROXY,      [SEGMENT_REPLY] = COLUMN_PROXY,
	[SEGMENT_APP_BACKLOG] = COLUMN_QUEUE,  [SEGMENT_APP_WAIT] = COLUMN_QUEUE,
	[SEGMENT_DISPATCH] = COLUMN_APP,       [SEGMENT_HANDLER] = COLUMN_APP,
	[SEGMENT_REMOTE] = COLUMN_APP,	       [SEGMENT_DOWNLOAD] = COLUMN_SENDER,
};
ARRAY_COVERS(column_of, SEGMENT_COUNT);

int64_t columns_add(const int64_t segment_us[SEGMENT_COUNT], enum column column)
{
	int64_t sum_us = NUMBER_NULL;

	for (int i = 0; i < SEGMENT_COUNT; i++)
		if (column_of[i] == column && segment_us[i] != NUMBER_NULL)
			sum_us = segment_us[i] + (sum_us == NUMBER_NULL ? 0 : sum_us);
	return sum_us;
}
