#include "provider/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/gb18030.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "provider/scan_form.h"
#include "provider/scan_json.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define XML_DECLARATION_MAX 100

struct scanner *scanner_new(void)
{
	struct scanner *scanner = memory_checked(calloc(1, sizeof(*scanner)));

	wanted_add(&scanner->wanted, "form:charset|form:_input_charset|form:encoding", true,
		   &scanner->form_charset);
	if (!scan_xml_init(&scanner->xml)) {
		scanner_free(scanner);
		return NULL;
	}
	return scanner;
}

void scanner_free(struct scanner *scanner)
{
	if (!scanner)
		return;
	scan_xml_free(&scanner->xml);
	free(scanner);
}

bool scan_declares_gbk(const char *text, size_t length, const char *key)
{
	size_t key_length = strlen(key);

	for (size_t at = 0; at + key_length + 3 <= length; at++) {
		const char *name = text + at + key_length;

		if ((!key_length || (text[at] | 0x20) == key[0]) &&
		    strncasecmp(text + at, key, key_length) == 0)
			return strncasecmp(name + (*name == '"' || *name == '\''), "gb", 2) == 0;
	}
	return false;
}

/* Converts into scanner->utf8, leaving out each byte that is not GBK, and returns the length. */
static size_t from_gbk(struct scanner *scanner, const char *text, size_t length)
{
	char *out = scanner->utf8;

	for (size_t at = 0; at < length; at++)
		at += gb18030_to_utf8(text + at, length - at, &out);
	return out - scanner->utf8;
}

/* A form is ASCII until its values are decoded, and may name its charset in any field. */
static void convert_form(struct scanner *scanner, bool is_gbk)
{
	struct wanted *wanted = &scanner->wanted;
	const struct wanted_field *charset = wanted_value(wanted, &scanner->form_charset);

	if (charset)
		is_gbk = scan_declares_gbk(charset->value, charset->value_length, "");
	if (!is_gbk)
		return;
	for (struct wanted_field *field = wanted->fields; field < wanted->fields + wanted->count;
	     field++) {
		if (field->seen_in != wanted->message || field->source != WANTED_SOURCE_FORM)
			continue;
		field->value_length =
			utf8_copy(field->value, sizeof(field->value), scanner->utf8,
				  from_gbk(scanner, field->value, field->value_length));
	}
}

void scan_body(struct scanner *scanner, const char *body, size_t length, bool whole, bool is_gbk)
{
	const char *end = body + length;

	if (length >= 3 && memcmp(body, BYTE_ORDER_MARK, 3) == 0)
		body += 3;
	while (body < end && isspace((unsigned char)*body))
		body++;
	length = end - body;
	/* A multipart body starts with its boundary. No provider sends one, and it may hold a file.
	 */
	if (!length || (length >= 2 && memcmp(body, "--", 2) == 0))
		return;

	if (*body == '{' || *body == '[') {
		scanner->wanted.body_source = WANTED_SOURCE_JSON;
		/* The second byte of a GBK character can be a backslash. */
		if (is_gbk)
			scan_json(&scanner->wanted, scanner->utf8, from_gbk(scanner, body, length));
		else
			scan_json(&scanner->wanted, body, length);
	} else if (*body == '<') {
		scanner->wanted.body_source = WANTED_SOURCE_XML;
		is_gbk |= scan_declares_gbk(
			body, length < XML_DECLARATION_MAX ? length : XML_DECLARATION_MAX,
			"encoding=");
		/* expat would stop at the first byte that is not UTF-8. */
		scan_xml(&scanner->xml, &scanner->wanted, scanner->utf8,
			 is_gbk ? from_gbk(scanner, body, length)
				: utf8_copy(scanner->utf8, sizeof(scanner->utf8), body, length));
	} else {
		scanner->wanted.body_source = WANTED_SOURCE_FORM;
		scan_form(&scanner->wanted, body, length, whole);
		convert_form(scanner, is_gbk);
	}
}
