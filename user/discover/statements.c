#include "discover/statements.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static char take(struct statements *text)
{
	text->lines_passed += *text->rest == '\n';
	return *text->rest++;
}

static bool is_space(char c)
{
	return isspace((unsigned char)c);
}

/* Stops at a line's end, where that ends a statement. */
static void skip_blanks(struct statements *text)
{
	for (const char *at; *(at = text->rest);) {
		if (*at == '#') {
			text->rest += strcspn(at, "\n");
		} else if (*at == '\\' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n'))) {
			while (take(text) != '\n')
				;
		} else if (is_space(*at) && (*at != '\n' || text->syntax == SYNTAX_SEMICOLONS)) {
			take(text);
		} else {
			return;
		}
	}
}

static bool is_punctuation(const struct statements *text, bool starts_word)
{
	const char *at = text->rest;

	if (text->syntax == SYNTAX_SEMICOLONS)
		return *at == ';' || (*at == '{' && (starts_word || at[-1] != '$')) ||
		       (*at == '}' && starts_word);
	return *at == '\n' || (text->syntax == SYNTAX_LINE_BLOCKS && starts_word &&
			       (*at == '{' || *at == '}') && (!at[1] || is_space(at[1])));
}

static void take_word(struct statements *text, char word[STATEMENT_WORD_SIZE])
{
	bool is_quoted = *text->rest == '"' || *text->rest == '\'';
	char quote = is_quoted ? take(text) : '\0';
	size_t length = 0;

	while (*text->rest &&
	       (is_quoted || !(is_space(*text->rest) || is_punctuation(text, false)))) {
		/* A quotation that is never closed costs only its own line. */
		if (*text->rest == '\n' && text->syntax == SYNTAX_LINES)
			break;

		char c = take(text);

		if (is_quoted && c == quote)
			break;
		if (c == '\\' && *text->rest)
			c = take(text);
		if (length < STATEMENT_WORD_SIZE - 1)
			word[length++] = c;
	}
	word[length] = '\0';
}

bool statements_next(struct statements *text, struct statement *statement)
{
	char spare[STATEMENT_WORD_SIZE];

	for (size_t i = 0; i < STATEMENT_WORDS_MAX; i++)
		statement->words[i][0] = '\0';
	statement->count = 0;
	statement->opens = statement->closes = false;
	for (skip_blanks(text); *text->rest; skip_blanks(text)) {
		if (!statement->count)
			statement->line = text->lines_passed + 1;
		if (!is_punctuation(text, true)) {
			take_word(text, statement->count < STATEMENT_WORDS_MAX
						? statement->words[statement->count++]
						: spare);
			continue;
		}
		if (*text->rest == '}' && statement->count)
			break;

		char mark = take(text);

		statement->opens = mark == '{';
		statement->closes = mark == '}';
		if (statement->count || statement->opens || statement->closes)
			return true;
	}
	return statement->count;
}

bool statement_is(const struct statement *statement, const char *word)
{
	return !strcasecmp(statement->words[0], word);
}
