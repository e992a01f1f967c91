/*
 * Finds the wanted fields in a body of any kind and character set. A body that is cut or malformed
 * yields the fields that were complete before the fault.
 */
#pragma once

#include "provider/limits.h"
#include "provider/scan_xml.h"
#include "provider/wanted.h"

struct scanner {
	struct wanted wanted;
	struct wanted_choices form_charset;
	struct scan_xml xml;
	char utf8[3 * PROVIDER_BODY_MAX + 1];
};

/* NULL on failure. */
struct scanner *scanner_new(void);
void scanner_free(struct scanner *scanner);

/*
 * The first byte tells JSON, XML and a form apart: senders and handlers often declare the wrong
 * type. `length` is at most PROVIDER_BODY_MAX. `is_gbk`: the Content-Type said so.
 */
void scan_body(struct scanner *scanner, const char *body, size_t length, bool whole, bool is_gbk);

/* Whether `key` ("charset=") is followed in the text by GBK, GB2312 or GB18030. */
bool scan_declares_gbk(const char *text, size_t length, const char *key);
