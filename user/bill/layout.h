/* Which columns of a file mean what. Private to bill/. */
#pragma once

#include "bill/bill.h"

enum column_use {
	/* The ids come first, in the order in which a row lists them. */
	USE_EVENT_ID,
	USE_PAYMENT_ID,
	USE_OTHER_PAYMENT_ID,
	USE_ORDER_ID,
	USE_TIME, /* only its date, where there is a USE_TIME_OF_DAY */
	USE_TIME_OF_DAY,
	USE_ZONE,
	USE_PAID_AT,
	USE_VISIBLE_AT,
	USE_STATUS,
	USE_EVENT_TYPE,
	USE_FREE_TEXT, /* is written without quotes, though it may hold the separator */
	/* These two only tell the layout from others, or the notified rows from the rest. */
	USE_SIGN,
	USE_OTHER_SIGN,
	USE_COUNT
};

enum bill_need {
	NEED_NOT,
	NEED_THIS,
	NEED_ANY_ID /* of the columns that say so, one is enough */
};

/* Lists are separated by "|". Values are compared in any case, and a last "*" is any text. */
struct layout_column {
	const char *titles; /* in a JSON list, keys; a nested one is a path, and stands alone */
	enum bill_need need;
	const char *only, *never; /* the values with which a row is notified, or else is not */
	/* An id's forms. One of a needed column's first ids must fit; an optional id must, to
	 * count.
	 */
	const char *forms;
};

struct bill_layout {
	const char *title; /* NULL for a general layout, whose titles are the names of --column */
	const char *providers[BILL_PROVIDERS_MAX];
	enum bill_clock clock;
	enum date_order order; /* unless a date or --date-order says otherwise */
	bool is_gb18030;       /* as downloaded; that includes GBK */
	const char *zone;      /* of times that name none; it goes before --zone */
	const char *own_word;  /* an abbreviation in USE_ZONE that stands for `zone` here */
	const char *totals;    /* the first cell of a second header, above one row of totals */
	const char *caveat;    /* a warning that holds for every such file */
	struct layout_column columns[USE_COUNT];
};

/* In the order in which they are tried. */
extern const struct bill_layout bill_layouts[];
extern const size_t bill_layout_count;

extern const char *const bill_column_names[];

/* Whether a value is in a list such as "Paid|Refund*". */
bool bill_is_listed(const char *value, const char *list);
