#include "tests/fuzz/framing.h"

/* Octal. A packet starts with two bytes that name its direction, and a length (2). */
#define FORWARD(length, method)                                                                    \
	"\22\64\0" length "\2" method "\0\10HTTP/1.1\0\0\1/\0\377\377\377\377\0\0\0\0\120\0"

static const struct phrase phrases[] = {
	REQUEST(FORWARD("\44", "\4") "\0\1\240\10\0\0014\0\377"),
	REQUEST(FORWARD("\52", "\2") "\0\0\5\0\1q\0\13\0\1\14\0\0\0\377"),
	REQUEST(FORWARD("\77", "\377") "\0\1\0\21Transfer-Encoding\0\0\1c\0\15\0\5PATCH\0\377"),
	REQUEST(FORWARD("\66", "\3") "\0\0\12\0\17AJP_REMOTE_PORT\0\0\00280\0\377"),
	REQUEST("\22\64\0\1\12"),
	REQUEST("\22\64\0\4\0\2{}"),
	REQUEST("\22\64\0\2\0\0"),
	REQUEST("\22\64\0\0"),
	REQUEST("\22\64\377\377\377\375"),
	REQUEST("GET / HTTP/1.1\r\n\r\n"),
	RESPONSE("AB\0\1\11"),
	RESPONSE("AB\0\3\6\37\372"),
	RESPONSE("AB\0\16\4\0\310\0\0\0\0\1\240\3\0\0012\0"),
	RESPONSE("AB\0\41\4\1\223\377\377\0\1\0\20Content-Encoding\0\0\4gzip\0"),
	RESPONSE("AB\0\10\4\0\144\0\0\0\0\0"),
	RESPONSE("AB\0\6\3\0\2ok\0"),
	RESPONSE("AB\0\4\3\0\0\0"),
	RESPONSE("AB\377\377\3\377\373"),
	RESPONSE("AB\0\2\5\1"),
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_framing(phrases, sizeof(phrases) / sizeof(phrases[0]), data, size);
	return 0;
}
