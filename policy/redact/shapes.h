/* Secrets that are known by their shape. Each matcher looks at one position of a text that may not
 * have ended yet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A token is cut here, so that no more than this is ever held back. */
enum { SHAPE_MAX_LENGTH = 65536 };

struct shape_input {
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
