/* Cuts a server's configuration into statements. The text is untrusted, and may hold secrets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STATEMENT_WORDS_MAX 24
#define STATEMENT_WORD_SIZE 512

enum syntax {
	SYNTAX_LINES,	    /* HAProxy, Apache, /etc/hosts */
	SYNTAX_LINE_BLOCKS, /* Caddy: the same, and a brace that stands alone opens or closes */
	SYNTAX_SEMICOLONS,  /* nginx */
};

/* Words past the limits are cut off. Those past `count` are empty. */
struct statement {
	char words[STATEMENT_WORDS_MAX][STATEMENT_WORD_SIZE];
	size_t count;
	unsigned line;
	bool opens, closes; /* a block; one that closes has no words */
};

struct statements {
	const char *rest; /* ends with a zero */
	enum syntax syntax;
	unsigned lines_passed;
};

/* False at the end of the text. */
bool statements_next(struct statements *text, struct statement *statement);

/* Whether its first word is this, in any letter case. */
bool statement_is(const struct statement *statement, const char *word);
