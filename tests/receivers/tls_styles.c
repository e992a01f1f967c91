/*
 * tls_styles STYLE CERT KEY: serves TLS on 127.0.0.1:443, and answers each request with the status
 * that follows "status=" in it. The styles are ways of using OpenSSL:
 *
 *   threads      a thread for each connection, which also tries a fork that must fail
 *   coroutines   one thread, which switches stacks inside OpenSSL whenever a socket has no bytes
 *   bio          through the SSL BIO, which calls neither SSL_read nor SSL_write
 *   ex2          SSL_read_ex, and OpenSSL 3.3's SSL_write_ex2
 */
#include <dlfcn.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define COROUTINES_MAX 16
#define NOBODY 65534

static const char *style;
static SSL_CTX *context;
static struct pollfd waiting[1 + COROUTINES_MAX]; /* the listener first */
static ucontext_t scheduler, coroutines[1 + COROUTINES_MAX];
static int running;

static bool is(const char *name)
{
	return !strcmp(style, name);
}

/* OpenSSL calls this before each read of the socket. */
static long yield_until_readable(BIO *bio, int operation, const char *bytes, size_t size,
				 int number, long argument, int result, size_t *moved)
{
	(void)bio, (void)bytes, (void)size, (void)number, (void)argument, (void)moved;
	if (operation == BIO_CB_READ)
		swapcontext(&coroutines[running], &scheduler);
	return result;
}

static bool receive(SSL *tls, BIO *filter, char *request, int size)
{
	size_t count;

	if (is("ex2"))
		return SSL_read_ex(tls, request, size, &count);
	return (filter ? BIO_read(filter, request, size) : SSL_read(tls, request, size)) > 0;
}

static void reply(SSL *tls, BIO *filter, const char *text, int size)
{
	int (*write_ex2)(SSL *, const void *, size_t, uint64_t, size_t *) =
		dlsym(RTLD_DEFAULT, "SSL_write_ex2");
	size_t count;

	if (is("ex2"))
		write_ex2(tls, text, size, 0, &count);
	else if (filter)
		BIO_write(filter, text, size);
	else
		SSL_write(tls, text, size);
}

static void serve(int client)
{
	SSL *tls = SSL_new(context);
	BIO *filter = is("bio") ? BIO_new(BIO_f_ssl()) : NULL;
	char request[4096] = "", answer[128];

	SSL_set_fd(tls, client);
	if (is("coroutines"))
		BIO_set_callback_ex(SSL_get_rbio(tls), yield_until_readable);
	if (filter)
		BIO_set_ssl(filter, tls, BIO_NOCLOSE);
	for (bool is_open = SSL_accept(tls) == 1;
	     is_open && receive(tls, filter, request, sizeof(request) - 1);) {
		const char *status = strstr(request, "status=");

		if (is("threads") && fork() >= 0)
			abort();
		reply(tls, filter, answer,
		      snprintf(answer, sizeof(answer),
			       "HTTP/1.1 %.3s X\r\nContent-Length: 0\r\n\r\n",
			       status ? status + strlen("status=") : "200"));
		memset(request, 0, sizeof(request));
	}
	BIO_free(filter);
	SSL_free(tls);
	close(client);
}

static void run_coroutine(void)
{
	serve(waiting[running].fd);
	waiting[running].fd = -1;
}

static void start_coroutine(int client)
{
	static char stacks[1 + COROUTINES_MAX][256 * 1024];

	for (running = 1; waiting[running].fd >= 0;)
		if (++running > COROUTINES_MAX)
			abort();
	waiting[running].fd = client;
	getcontext(&coroutines[running]);
	coroutines[running].uc_stack = (stack_t){stacks[running], 0, sizeof(*stacks)};
	coroutines[running].uc_link = &scheduler;
	makecontext(&coroutines[running], run_coroutine, 0);
	swapcontext(&scheduler, &coroutines[running]);
}

static void schedule(int listener)
{
	for (int i = 0; i <= COROUTINES_MAX; i++)
		waiting[i] = (struct pollfd){i ? -1 : listener, POLLIN, 0};
	while (poll(waiting, 1 + COROUTINES_MAX, -1) > 0) {
		for (running = 1; running <= COROUTINES_MAX; running++)
			if (waiting[running].revents)
				swapcontext(&scheduler, &coroutines[running]);
		if (waiting[0].revents)
			start_coroutine(accept(listener, NULL, NULL));
	}
}

static void *run_thread(void *client)
{
	serve((int)(intptr_t)client);
	return NULL;
}

/* The limit on processes binds each thread by its own user, and root not at all. */
static void *run_limited_thread(void *client)
{
	if (syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY))
		abort();
	return run_thread(client);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, htons(443), {htonl(INADDR_LOOPBACK)}, {0}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	context = SSL_CTX_new(TLS_server_method());
	signal(SIGPIPE, SIG_IGN);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (argc != 4 || SSL_CTX_use_certificate_chain_file(context, argv[2]) != 1 ||
	    SSL_CTX_use_PrivateKey_file(context, argv[3], SSL_FILETYPE_PEM) != 1 ||
	    setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}) ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 64))
		return 1;
	style = argv[1];
	if (is("coroutines"))
		schedule(listener);
	while (!pthread_create(&thread, NULL, is("threads") ? run_limited_thread : run_thread,
			       (void *)(intptr_t)accept(listener, NULL, NULL)))
		pthread_detach(thread);
	return 1;
}
