#include "policy/redact/shapes.h"

#include "base/mem.h"

#include <ctype.h>
#include <string.h>

enum { END = -1, MAX_SPACES = 32, MAX_CARD_LENGTH = 19 };

static const char *const password_words[] = {"password", "passwd", "passphrase"};

/* Notes whether a decision rested on a byte that has not come yet. */
struct cursor {
	const struct shape_input *input;
	size_t at;
	bool starved;
};

static int peek(struct cursor *cursor, size_t ahead)
{
	if (cursor->at + ahead < cursor->input->size)
		return (unsigned char)cursor->input->text[cursor->at + ahead];
	cursor->starved |= !cursor->input->final;
	return END;
}

static bool is_among(int byte, const char *set)
{
	return byte > 0 && strchr(set, byte);
}

/* In any letter case. */
static bool take(struct cursor *cursor, const char *word)
{
	size_t length = 0;
	for (; word[length]; length++)
		if (tolower(peek(cursor, length)) != word[length])
			return false;
	cursor->at += length;
	return true;
}

static size_t skip_spaces(struct cursor *cursor)
{
	size_t count = 0;
	while (count < MAX_SPACES && is_among(peek(cursor, count), " \t"))
		count++;
	cursor->at += count;
	return count;
}

static size_t take_token(struct cursor *cursor, const char *punctuation)
{
	size_t length = 0;
	while (length < SHAPE_MAX_LENGTH &&
	       (isalnum(peek(cursor, length)) || is_among(peek(cursor, length), punctuation)))
		length++;
	cursor->at += length;
	return length;
}

static struct shape conclude(const struct cursor *cursor, size_t start, bool found)
{
	return (struct shape){cursor->starved ? SHAPE_UNDECIDED
	                      : found         ? SHAPE_FOUND
	                                      : SHAPE_NONE,
	                      start, cursor->at};
}

/* Nothing that has come so far would be removed. */
static struct shape nothing_yet(const struct cursor *cursor)
{
	return conclude(cursor, cursor->input->size, false);
}

static int before(const struct shape_input *input, size_t at, size_t back)
{
	return at < back ? END : (unsigned char)input->text[at - back];
}

/* An escape such as \n, %20 or a terminal's colour ends in a letter or digit, but is no word. */
static bool starts_word(const struct shape_input *input, size_t at)
{
	if (!isalnum(before(input, at, 1)) || before(input, at, 2) == '\\' ||
	    before(input, at, 3) == '%')
		return true;
	size_t back = 2;
	while (back < 24 && is_among(before(input, at, back), "0123456789;"))
		back++;
	return before(input, at, 1) == 'm' && before(input, at, back) == '[';
}

struct shape shape_api_key(const struct shape_input *input, size_t at)
{
	struct cursor cursor = {input, at};
	bool found = input->text[at] == 's' && starts_word(input, at) && take(&cursor, "sk-") &&
	             take_token(&cursor, "-_") >= 8;
	return conclude(&cursor, at, found);
}

struct shape shape_bearer_token(const struct shape_input *input, size_t at)
{
	struct cursor cursor = {input, at};
	if (!starts_word(input, at) || !take(&cursor, "bearer") || !skip_spaces(&cursor))
		return nothing_yet(&cursor);
	size_t start = cursor.at, length = take_token(&cursor, "-._~+/="), letters = 0;
	while (letters < length && islower((unsigned char)input->text[start + letters]))
		letters++;
	bool is_prose = input->text[at] == 'b' && letters + 1 >= length && length < 16;
	return conclude(&cursor, start, length >= 6 && !is_prose);
}

bool shape_names_password(const char *name)
{
	size_t length = strlen(name);
	for (size_t i = 0; i < COUNT_OF(password_words); i++)
		if (length >= strlen(password_words[i]) &&
		    strcasecmp(name + length - strlen(password_words[i]), password_words[i]) == 0)
			return true;
	return false;
}

/* The middle one is a quote within a JSON string. */
static const char *take_quote(struct cursor *cursor)
{
	return take(cursor, "\"")     ? "\""
	       : take(cursor, "\\\"") ? "\\\""
	       : take(cursor, "'")    ? "'"
	                              : NULL;
}

/* Never passes a bare double quote, nor half an escape, so that JSON stays valid. */
static void take_value(struct cursor *cursor, const char *enders, const char *escaped_enders)
{
	for (size_t limit = cursor->at + SHAPE_MAX_LENGTH; cursor->at < limit; cursor->at++) {
		int byte = peek(cursor, 0);
		if (byte < ' ' || byte == '"' || is_among(byte, enders))
			return;
		if (byte == '\\' &&
		    (peek(cursor, 1) < ' ' || is_among(peek(cursor, 1), escaped_enders)))
			return;
		/* Within a JSON string, \\\" is a quote that is part of the value. */
		if (byte == '\\' && *escaped_enders && peek(cursor, 1) == '\\' &&
		    peek(cursor, 2) == '\\' && peek(cursor, 3) == '"')
			cursor->at += 2;
		cursor->at += byte == '\\';
	}
}

static struct shape quoted_value(struct cursor *cursor, const char *quote, bool may_be_closing)
{
	size_t start = cursor->at;
	struct cursor ahead = *cursor;
	skip_spaces(&ahead);
	/* As in "Enter your password:", where the quote ends a string. */
	if (may_be_closing && *quote == '"' &&
	    (peek(&ahead, 0) < ' ' || is_among(peek(&ahead, 0), ",:]}")))
		return conclude(&ahead, start, false);
	take_value(cursor, *quote == '\'' ? "'" : "", *quote == '\\' ? "\"" : "");
	return conclude(cursor, start, cursor->at > start);
}

/* After a quoted name, a value with no quotes is JSON's, and only a number can be a password. */
static struct shape number_value(struct cursor *cursor, const char *quote)
{
	size_t start = cursor->at;
	bool found = is_among(peek(cursor, 0), "-0123456789") && take_token(cursor, "-+.");
	struct shape shape = conclude(cursor, start, found);
	shape.quote = quote;
	return shape;
}

struct shape shape_password(const struct shape_input *input, size_t at)
{
	struct cursor cursor = {input, at};
	size_t word = 0;
	while (word < COUNT_OF(password_words) && !take(&cursor, password_words[word]))
		word++;
	if (word == COUNT_OF(password_words))
		return nothing_yet(&cursor);
	const char *name_quote = take_quote(&cursor);
	bool is_option = skip_spaces(&cursor) && !name_quote && before(input, at, 1) == '-' &&
	                 before(input, at, 2) == '-' && peek(&cursor, 0) != '-';
	if (take(&cursor, "==") ||
	    !(take(&cursor, "=>") || take(&cursor, "=") || take(&cursor, ":") || is_option))
		return nothing_yet(&cursor);
	skip_spaces(&cursor);
	const char *quote = take_quote(&cursor);
	if (quote)
		return quoted_value(&cursor, quote,
		                    input->quoted && (!name_quote || *name_quote != '"'));
	if (name_quote)
		return number_value(&cursor, name_quote);
	size_t start = cursor.at;
	take_value(&cursor, is_among(before(input, at, 1), "?&") ? " &" : " ",
	           input->quoted ? "\"nr" : "");
	return conclude(&cursor, start, cursor.at > start);
}

/* The first four digits, and a bit for each length that the issuer uses. */
#define LENGTHS(from, to) ((2U << (to)) - (1U << (from)))
static const struct {
	unsigned first, last, lengths;
} issuers[] = {
	{2200, 2204, LENGTHS(16, 16)},
	{2221, 2720, LENGTHS(16, 16)},
	{3000, 3059, LENGTHS(14, 16)},
	{3400, 3499, LENGTHS(15, 15)},
	{3528, 3589, LENGTHS(16, 19)},
	{3600, 3699, LENGTHS(14, 16)},
	{3700, 3799, LENGTHS(15, 15)},
	{3800, 3999, LENGTHS(14, 16)},
	{4000, 4999, LENGTHS(13, 13) | LENGTHS(16, 16) | LENGTHS(19, 19)},
	{5100, 5599, LENGTHS(16, 16)},
	{6011, 6011, LENGTHS(16, 19)},
	{6200, 6299, LENGTHS(16, 19)},
	{6440, 6599, LENGTHS(16, 19)},
};

/* With fewer than four digits, the lengths of any issuer that they could begin. */
static unsigned issuer_lengths(struct cursor *cursor)
{
	unsigned min = 0, max = 0, lengths = 0;
	for (size_t i = 0; i < 4; i++) {
		int byte = peek(cursor, i);
		if (!isdigit(byte) && !cursor->starved)
			return 0;
		min = min * 10 + (byte == END ? 0 : (unsigned)(byte - '0'));
		max = max * 10 + (byte == END ? 9 : (unsigned)(byte - '0'));
	}
	for (size_t i = 0; i < COUNT_OF(issuers); i++)
		lengths |=
			min <= issuers[i].last && max >= issuers[i].first ? issuers[i].lengths : 0;
	return lengths;
}

static bool passes_luhn(const int *digits, size_t count)
{
	int sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += (count - i) % 2 ? digits[i] : digits[i] * 2 % 10 + digits[i] / 5;
	return sum % 10 == 0;
}

/* A fraction or a negative number is no card. */
static bool may_start_card(const struct shape_input *input, size_t at)
{
	int sign = before(input, at, 1), ahead_of_sign = before(input, at, 2);
	return starts_word(input, at) && !(sign == '.' && isdigit(ahead_of_sign)) &&
	       !(sign == '-' && !input->quoted && is_among(ahead_of_sign, ":[, "));
}

struct shape shape_card_number(const struct shape_input *input, size_t at)
{
	struct cursor cursor = {input, at};
	unsigned lengths = may_start_card(input, at) ? issuer_lengths(&cursor) : 0;
	if (!lengths)
		return (struct shape){SHAPE_NONE};
	int digits[MAX_CARD_LENGTH];
	size_t count = 0, end = 0;
	for (size_t group = 0; count < MAX_CARD_LENGTH && isdigit(peek(&cursor, 0));) {
		digits[count++] = peek(&cursor, 0) - '0';
		cursor.at++;
		group++;
		int next = peek(&cursor, 0);
		if ((lengths >> count & 1) && !isalnum(next) &&
		    !(next == '.' && isdigit(peek(&cursor, 1))) && passes_luhn(digits, count))
			end = cursor.at;
		if (is_among(next, " -") && group >= 4 && group <= 6) {
			cursor.at++;
			group = 0;
		}
	}
	cursor.at = end;
	return conclude(&cursor, at, end);
}
