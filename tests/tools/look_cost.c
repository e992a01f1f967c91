/* Prints the CPU time of one look at the open callbacks, with the timeline's tables nearly full. */
#include <stdio.h>
#include <sys/param.h>

#include "base/array.h"
#include "tests/unit/hanging.h"

#define APP 200
#define DATABASE 5432
#define LOOKS 9
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

static const char *notice(int number)
{
	static char text[128];

	snprintf(text, sizeof(text), "POST /pay HTTP/1.1\r\nContent-Length: 9\r\n\r\nid=%06d",
		 number);
	return text;
}

static void idle(int number)
{
	struct scene_conn edge = receive(APP, notice(number));

	scene_write(&edge, OK);
}

static void long_poll(int number)
{
	receive(APP, "GET /poll HTTP/1.1\r\nHost: shop\r\n\r\n");
}

static void unread(int number)
{
	struct scene_conn edge = scene_arrive(0);

	scene_packet(&edge, notice(number));
}

static void on_thread(int number)
{
	receive(SCENE_PROXY, notice(number));
	forward(number < 1000 ? APP + number : 0, notice(number));
	if (number < 1000)
		sleep_on_call(APP + number, DATABASE);
}

/* Other work of the loop fills the log of calls. */
static void on_loop(int number)
{
	receive(SCENE_PROXY, notice(number));
	forward(APP, notice(number));
	if (number >= 3000)
		call(APP, number, DATABASE, CALL_ASKS);
	for (int i = 0; i < 2; i++) {
		call(APP, 1, DATABASE + 1, CALL_ASKS);
		scene.now_us += 100;
		call(APP, 1, DATABASE + 1, CALL_HEARS);
	}
}

static void identical(int number)
{
	if (number < 2500)
		receive(SCENE_PROXY, notice(number / 25));
	else
		forward(APP + number % 1000, notice((number - 2500) / 25));
}

static void dialing(int number)
{
	receive(SCENE_PROXY, notice(number));
	scene_dial(8080);
}

static const struct {
	const char *name;
	void (*add)(int number);
	int count;
} crowds[] = {
	{"5 callbacks on threads", on_thread, 5},
	{"30,000 idle connections", idle, 30000},
	{"16,000 long polls", long_poll, 16000},
	{"30,000 unread requests", unread, 30000},
	{"5,000 callbacks for 1,000 threads", on_thread, 5000},
	{"5,000 callbacks on an event loop", on_loop, 5000},
	{"2,500 callbacks, in identical sets of 25", identical, 5000},
	{"10,000 callbacks whose proxy cannot connect", dialing, 10000},
};

static void discard(void *context, const struct record *record)
{
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
		const struct open_callbacks *open = NULL;
		int64_t sum_ns = 0, most_ns = 0;

		scene_start();
		scene_open((struct timeline_options){.edge_is_proxy = true, .emit = discard});
		for (int number = 0; number < crowds[i].count; number++) {
			crowds[i].add(number);
			scene_feed();
		}
		for (int look = 0; look < LOOKS; look++) {
			int64_t ns = -time_now_ns(CLOCK_THREAD_CPUTIME_ID);

			scene_wait_ms(500);
			open = scene_look(SCOPE_CALLBACKS);
			ns += time_now_ns(CLOCK_THREAD_CPUTIME_ID);
			sum_ns += ns;
			most_ns = MAX(most_ns, ns);
		}
		printf("%-45s %6lld open, %5lld remote  mean %7.3f ms  most %7.3f ms\n",
		       crowds[i].name, (long long)open->count,
		       (long long)open->count_in[SEGMENT_REMOTE], (double)sum_ns / LOOKS / 1e6,
		       (double)most_ns / 1e6);
		scene_close();
	}
	return 0;
}
