/* Secrets that are known by their shape. Each matcher looks at one position, which scan.c has
 * picked, of a text that may not have ended yet.
 *
 * API keys, bearer tokens and passwords are PCRE2 patterns, run without the JIT, which takes
 * long to compile and gains nothing on ordinary text. Card numbers are matched by hand: their
 * Luhn checksum needs C anyway, and PCRE2's interpreter is too slow on text that is full of
 * digits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A token is cut here, so that no more than this is ever held back. */
enum { SHAPE_MAX_LENGTH = 65536 };

/* The compiled patterns, which threads may share. */
struct shape_patterns;

struct shape_patterns *shape_patterns_new(void);
void shape_patterns_free(struct shape_patterns **patterns);

struct shape_input {
	struct shape_patterns *patterns;
	/* PCRE2's working memory, with room for one group. Each scan has its own. */
	pcre2_match_data *match;
	/* A NUL follows the `size` bytes. */
	const char *text;
	size_t size;
	bool final;
	/* The position lies between double quotes on its line. */
	bool quoted;
};

enum shape_status { SHAPE_NONE, SHAPE_UNDECIDED, SHAPE_FOUND };

struct shape {
	enum shape_status status;
	/* The bytes to remove. While undecided, `start` is the first that may have to be. */
	size_t start, end;
	/* If a JSON number is removed, the quote that its replacement needs. */
	const char *quote;
};

typedef struct shape shape_matcher(const struct shape_input *input, size_t at);

shape_matcher shape_api_key, shape_bearer_token, shape_password, shape_card_number;

/* Whether a name, such as DB_PASSWORD or --password, says that its value is one. */
bool shape_names_password(const char *name);
