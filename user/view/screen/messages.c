#include "view/screen/messages.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define PREFIX "hooklag: "

void messages_add(struct messages *messages, const char *bytes, size_t length, int64_t at)
{
	for (const char *byte = bytes; byte < bytes + length; byte++) {
		if (*byte != '\n') {
			if (messages->unfinished_length < MESSAGE_SIZE - 1)
				messages->unfinished[messages->unfinished_length++] = *byte;
			continue;
		}

		struct message *message = &messages->ring[messages->added++ % MESSAGES_MAX];

		messages->unfinished[messages->unfinished_length] = '\0';
		messages->unfinished_length = 0;
		message->at = at;
		text_safe(message->text, sizeof(message->text), messages->unfinished);
	}
}

const struct message *messages_get(const struct messages *messages, size_t age)
{
	if (age >= MIN(messages->added, MESSAGES_MAX))
		return NULL;
	return &messages->ring[(messages->added - 1 - age) % MESSAGES_MAX];
}

const char *message_words(const struct message *message)
{
	return message->text +
	       (strncmp(message->text, PREFIX, strlen(PREFIX)) ? 0 : strlen(PREFIX));
}

void messages_print_new(struct messages *messages, FILE *out)
{
	size_t count = messages->added - messages->printed;

	if (count > MESSAGES_MAX)
		fprintf(out, PREFIX "%zu earlier messages were not kept\n", count - MESSAGES_MAX);
	for (size_t age = MIN(count, MESSAGES_MAX); age--;)
		fprintf(out, "%s\n", messages_get(messages, age)->text);
	messages->printed = messages->added;
}
