#include "tests/fuzz/framing.h"

/* Octal. A request starts with a modifier, a size (2, low byte first) and another modifier. */
static const struct phrase phrases[] = {
	REQUEST("\0\51\0\0\16\0REQUEST_METHOD\4\0POST\16\0CONTENT_LENGTH\1\0002"),
	REQUEST("\0\51\0\0\16\0REQUEST_METHOD\4\0HEAD\13\0REQUEST_URI\4\0/a?b"),
	REQUEST("\5\36\0\0\10\0HTTP_X_Y\1\0z\13\0REMOTE_PORT\2\00080"),
	REQUEST("\0\32\0\0\16\0CONTENT_LENGTH\10\00099999999"),
	REQUEST("\0\377\377\0\10\0HTTP_X_Y\0\10"),
	REQUEST("{}"),
	REQUEST("GET / HTTP/1.1\r\n\r\n"),
	RESPONSE("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"),
	RESPONSE("HTTP/2.0 403 No\r\nContent-Encoding: gzip\r\n\r\nno"),
	RESPONSE("HTTP/1.1 100 Continue\r\n\r\n"),
	RESPONSE("HTTP/1.1 101 Switching\r\n\r\n"),
	RESPONSE("Status: 204\n\n"),
	RESPONSE("ok"),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_framing(phrases, sizeof(phrases) / sizeof(phrases[0]), data, size);
	return 0;
}
