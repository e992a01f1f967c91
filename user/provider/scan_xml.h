/* Finds the wanted fields in an XML body. */
#pragma once

#include <expat.h>

#include "provider/wanted.h"

/* One parser serves every body. */
struct scan_xml {
	XML_Parser parser;
	unsigned long salt;
};

/* False on failure. Call scan_xml_free in either case. */
bool scan_xml_init(struct scan_xml *xml);
void scan_xml_free(struct scan_xml *xml);

void scan_xml(struct scan_xml *xml, struct wanted *wanted, const char *utf8, size_t length);
