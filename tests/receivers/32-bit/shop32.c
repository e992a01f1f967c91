/* A 32-bit x86 receiver on port 8080. It has no C library, so none has to be installed. */
enum {
	READ = 3,
	WRITE = 4,
	CLOSE = 6,
	SOCKET = 359,
	BIND = 361,
	LISTEN = 363,
	ACCEPT4 = 364
};

static long call(long number, long first, long second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third), "S"(0)
			 : "memory");
	return number;
}

void serve(void)
{
	static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
	static const unsigned char address[16] = {2, 0, 8080 / 256, 8080 % 256};
	static char request[4096];
	long listener = call(SOCKET, 2, 1, 0);

	call(BIND, listener, (long)address, sizeof(address));
	call(LISTEN, listener, 16, 0);
	for (;;) {
		long client = call(ACCEPT4, listener, 0, 0);

		while (call(READ, client, (long)request, sizeof(request)) > 0)
			call(WRITE, client, (long)answer, sizeof(answer) - 1);
		call(CLOSE, client, 0, 0);
	}
}
