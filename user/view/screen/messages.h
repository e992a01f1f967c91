/* The lines that the collector's processes write on stderr, kept while the screen is in their way.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define MESSAGES_MAX 200
#define MESSAGE_SIZE 1100

struct message {
	int64_t at;
	char text[MESSAGE_SIZE]; /* with no newline */
};

/* Starts as all zeroes. Past its size it forgets the oldest. */
struct messages {
	struct message ring[MESSAGES_MAX];
	size_t added, printed;
	char unfinished[MESSAGE_SIZE];
	size_t unfinished_length;
};

/* Takes the bytes as they come, in pieces of any size. A line that is too long is cut. */
void messages_add(struct messages *messages, const char *bytes, size_t length, int64_t at);

/* 0 is the newest. NULL past the oldest. */
const struct message *messages_get(const struct messages *messages, size_t age);

/* Without the "hooklag: " that each starts with. */
const char *message_words(const struct message *message);

/* Prints those that have not been printed yet, and says how many of them were forgotten. */
void messages_print_new(struct messages *messages, FILE *out);
