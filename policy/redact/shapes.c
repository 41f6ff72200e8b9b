#include "policy/redact/shapes.h"

#include "base/mem.h"

#include <ctype.h>
#include <stdatomic.h>
#include <string.h>

enum { END = -1, MAX_CARD_LENGTH = 19 };

static const char *const password_words[] = {"password", "passwd", "passphrase"};

/* A secret is matched in steps, such as name, opening quote and value. PCRE2 gives no groups for a
 * partial match, so one long pattern could not say which bytes to hold back. */
enum step {
	API_KEY,
	BEARER_WORD,
	BEARER_TOKEN,
	PASSWORD_NAME,
	OPENING_QUOTE,
	AFTER_JSON_STRING,
	NUMBER_VALUE,
	DOUBLE_QUOTED_VALUE,
	SINGLE_QUOTED_VALUE,
	ESCAPE_QUOTED_VALUE,
	BARE_VALUE,
	BARE_VALUE_IN_STRING,
	QUERY_VALUE,
	QUERY_VALUE_IN_STRING,
	STEPS
};

struct shape_patterns {
	/* NULL until first used. Most runs print nothing like a secret, and compile none. */
	_Atomic(pcre2_code *) steps[STEPS];
};

#define PASSWORD "pass(?:word|wd|phrase)"
#define SPACES "[ \t]{0,32}+"
#define SOME_SPACES "[ \t]{1,32}+"
/* ", ' or \", which is a quote within a JSON string. */
#define QUOTE "\\\\?\"|'"
/* A value never includes a bare double quote or half an escape, so that JSON stays valid. */
#define PLAIN_BYTES(enders) "[^\\x00-\\x1f\"\\\\" enders "]++"
#define ESCAPE(enders) "\\\\[^\\x00-\\x1f" enders "]"
#define VALUE(enders) "(?:" PLAIN_BYTES(enders) "|" ESCAPE("") ")++"
/* Within a JSON string, \\\" is a quote that is part of the value. */
#define VALUE_IN_STRING(enders, escaped_enders) \
	"(?:" PLAIN_BYTES(enders) "|\\\\{3}\"|" ESCAPE(escaped_enders) ")++"

static const char *const step_patterns[STEPS] = {
	[API_KEY] = "sk-[\\w-]{8,}+",
	[BEARER_WORD] = "(?i)bearer" SOME_SPACES,
	[BEARER_TOKEN] = "[\\w.~+/=-]{6,}+",
	/* Up to the value of `password=`, `"password":`, `password =>` or `--password `. What
         * follows `/etc/passwd:` is the cause of an error. */
	[PASSWORD_NAME] =
		"(?i)(?!(?<=/etc/)passwd: )(?:" PASSWORD "(" QUOTE ")?+" SPACES "(?!==)(?:=>|=|:)"
		"|(?<=--)" PASSWORD SOME_SPACES "(?!-|==))" SPACES,
	[OPENING_QUOTE] = QUOTE,
	[AFTER_JSON_STRING] = SPACES "(?:[\\x00-\\x1f,:\\]}]|\\z)",
	[NUMBER_VALUE] = "[\\d-][[:alnum:]+.-]*+",
	[DOUBLE_QUOTED_VALUE] = VALUE(""),
	[SINGLE_QUOTED_VALUE] = VALUE("'"),
	[ESCAPE_QUOTED_VALUE] = VALUE_IN_STRING("", "\""),
	[BARE_VALUE] = VALUE(" "),
	[BARE_VALUE_IN_STRING] = VALUE_IN_STRING(" ", "\"nr"),
	[QUERY_VALUE] = VALUE(" &"),
	[QUERY_VALUE_IN_STRING] = VALUE_IN_STRING(" &", "\"nr"),
};

struct shape_patterns *shape_patterns_new(void)
{
	return mem_alloc(sizeof(struct shape_patterns));
}

static const pcre2_code *compiled(struct shape_patterns *patterns, enum step step)
{
	pcre2_code *stored = patterns->steps[step];
	if (stored)
		return stored;
	int error;
	PCRE2_SIZE offset;
	pcre2_code *made =
		mem_check(pcre2_compile((PCRE2_SPTR)step_patterns[step], PCRE2_ZERO_TERMINATED,
	                                PCRE2_ANCHORED, &error, &offset, NULL));
	/* Another thread may have compiled the same step meanwhile. */
	if (!atomic_compare_exchange_strong(&patterns->steps[step], &stored, made))
		pcre2_code_free(made);
	return patterns->steps[step];
}

void shape_patterns_free(struct shape_patterns **patterns)
{
	for (size_t i = 0; *patterns && i < STEPS; i++)
		pcre2_code_free((*patterns)->steps[i]);
	mem_release(patterns);
}

/* Matches one step at exactly `at`, over at most SHAPE_MAX_LENGTH bytes. */
static struct shape match_step(const struct shape_input *input, enum step step, size_t at)
{
	bool is_cut = input->size - at >= SHAPE_MAX_LENGTH;
	bool may_grow = !input->final && !is_cut;
	size_t end = is_cut ? at + SHAPE_MAX_LENGTH : input->size;
	int result = pcre2_match(compiled(input->patterns, step), (PCRE2_SPTR)input->text, end, at,
	                         may_grow ? PCRE2_PARTIAL_HARD : 0, input->match, NULL);
	/* PCRE2 does not report a partial match of no bytes. */
	if (result == PCRE2_ERROR_PARTIAL || (may_grow && at == end))
		return (struct shape){.status = SHAPE_UNDECIDED, .start = at, .end = end};
	if (result == PCRE2_ERROR_NOMATCH)
		return (struct shape){.status = SHAPE_NONE};
	/* The patterns are possessive and the text is bounded, so only an allocation can fail. */
	if (result < 0)
		mem_check(NULL);
	end = pcre2_get_ovector_pointer(input->match)[1];
	return (struct shape){.status = SHAPE_FOUND, .start = at, .end = end};
}

/* The result for a name that has not matched, or not yet. A name is never held back. */
static struct shape no_value_yet(const struct shape_input *input, struct shape name)
{
	name.start = input->size;
	return name;
}

static bool is_among(int byte, const char *set)
{
	return byte > 0 && strchr(set, byte);
}

/* The byte that lies `back` places before `at`, or END. */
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
	if (!starts_word(input, at))
		return (struct shape){.status = SHAPE_NONE};
	return match_step(input, API_KEY, at);
}

struct shape shape_bearer_token(const struct shape_input *input, size_t at)
{
	if (!starts_word(input, at))
		return (struct shape){.status = SHAPE_NONE};
	struct shape word = match_step(input, BEARER_WORD, at);
	if (word.status != SHAPE_FOUND)
		return no_value_yet(input, word);
	struct shape token = match_step(input, BEARER_TOKEN, word.end);
	/* "bearer certificate." is prose: a short lower-case word, and at most one byte more. */
	size_t length = token.end - token.start;
	if (token.status == SHAPE_FOUND && input->text[at] == 'b' && length < 16 &&
	    strspn(input->text + token.start, "abcdefghijklmnopqrstuvwxyz") + 1 >= length)
		token.status = SHAPE_NONE;
	return token;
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

/* The quote that closes the name, if PASSWORD_NAME has just matched a quoted one; or NULL. */
static const char *quote_after_name(const struct shape_input *input)
{
	PCRE2_SIZE at = pcre2_get_ovector_pointer(input->match)[2];
	if (at == PCRE2_UNSET)
		return NULL;
	if (input->text[at] == '\\')
		return "\\\"";
	return input->text[at] == '"' ? "\"" : "'";
}

static struct shape quoted_value(const struct shape_input *input, struct shape quote,
                                 const char *name_quote)
{
	if (input->text[quote.start] == '\'')
		return match_step(input, SINGLE_QUOTED_VALUE, quote.end);
	if (input->text[quote.start] == '\\')
		return match_step(input, ESCAPE_QUOTED_VALUE, quote.end);
	/* In "Enter your password:", the quote ends a string and opens no value. */
	if (input->quoted && (!name_quote || *name_quote != '"')) {
		struct shape after = match_step(input, AFTER_JSON_STRING, quote.end);
		if (after.status == SHAPE_UNDECIDED)
			return after;
		if (after.status == SHAPE_FOUND)
			return (struct shape){.status = SHAPE_NONE};
	}
	return match_step(input, DOUBLE_QUOTED_VALUE, quote.end);
}

struct shape shape_password(const struct shape_input *input, size_t at)
{
	struct shape name = match_step(input, PASSWORD_NAME, at);
	if (name.status != SHAPE_FOUND)
		return no_value_yet(input, name);
	const char *name_quote = quote_after_name(input);
	struct shape quote = match_step(input, OPENING_QUOTE, name.end);
	if (quote.status == SHAPE_UNDECIDED)
		return quote;
	if (quote.status == SHAPE_FOUND)
		return quoted_value(input, quote, name_quote);
	/* After a quoted name, a bare value is JSON's, and only a number can be a password. */
	if (name_quote) {
		struct shape number = match_step(input, NUMBER_VALUE, name.end);
		number.quote = name_quote;
		return number;
	}
	if (is_among(before(input, at, 1), "?&"))
		return match_step(input, input->quoted ? QUERY_VALUE_IN_STRING : QUERY_VALUE,
		                  name.end);
	return match_step(input, input->quoted ? BARE_VALUE_IN_STRING : BARE_VALUE, name.end);
}

/* A position in a possible card number. */
struct cursor {
	const struct shape_input *input;
	size_t at;
	/* A decision has rested on a byte that has not come yet. */
	bool needs_more;
};

static int peek(struct cursor *cursor, size_t ahead)
{
	if (cursor->at + ahead < cursor->input->size)
		return (unsigned char)cursor->input->text[cursor->at + ahead];
	cursor->needs_more |= !cursor->input->final;
	return END;
}

/* Each card issuer's range of first four digits, and a bit for each length that it uses. */
#define LENGTHS(from, to) ((2U << (to)) - (1U << (from)))
static const struct {
	unsigned first, last, lengths;
} issuers[] = {
	{.first = 2200, .last = 2204, .lengths = LENGTHS(16, 16)},
	{.first = 2221, .last = 2720, .lengths = LENGTHS(16, 16)},
	{.first = 3000, .last = 3059, .lengths = LENGTHS(14, 16)},
	{.first = 3400, .last = 3499, .lengths = LENGTHS(15, 15)},
	{.first = 3528, .last = 3589, .lengths = LENGTHS(16, 19)},
	{.first = 3600, .last = 3699, .lengths = LENGTHS(14, 16)},
	{.first = 3700, .last = 3799, .lengths = LENGTHS(15, 15)},
	{.first = 3800, .last = 3999, .lengths = LENGTHS(14, 16)},
	{.first = 4000,
         .last = 4999,
         .lengths = LENGTHS(13, 13) | LENGTHS(16, 16) | LENGTHS(19, 19)},
	{.first = 5100, .last = 5599, .lengths = LENGTHS(16, 16)},
	{.first = 6011, .last = 6011, .lengths = LENGTHS(16, 19)},
	{.first = 6200, .last = 6299, .lengths = LENGTHS(16, 19)},
	{.first = 6440, .last = 6599, .lengths = LENGTHS(16, 19)},
};

/* With fewer than four digits, the lengths of any issuer that they could begin. */
static unsigned issuer_lengths(struct cursor *cursor)
{
	unsigned min = 0, max = 0, lengths = 0;
	for (size_t i = 0; i < 4; i++) {
		int byte = peek(cursor, i);
		if (!isdigit(byte) && !cursor->needs_more)
			return 0;
		min = min * 10 + (byte == END ? 0 : (unsigned)(byte - '0'));
		max = max * 10 + (byte == END ? 9 : (unsigned)(byte - '0'));
	}
	for (size_t i = 0; i < COUNT_OF(issuers); i++)
		if (min <= issuers[i].last && max >= issuers[i].first)
			lengths |= issuers[i].lengths;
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
	if (cursor.needs_more)
		return (struct shape){.status = SHAPE_UNDECIDED, .start = at, .end = end};
	return (struct shape){.status = end ? SHAPE_FOUND : SHAPE_NONE, .start = at, .end = end};
}
