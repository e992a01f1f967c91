/* How a field is held in a record, which decides how it is nulled, printed and stored. */
#pragma once

enum field_kind {
	FIELD_TEXT,
	FIELD_TIME,
	FIELD_INTEGER,
	FIELD_DECIMAL, /* held in thousandths: microseconds shown as ms, ppb shown as ppm */
	FIELD_WORD,    /* an enum with a table in names.h */
	FIELD_TRUTH,
};
