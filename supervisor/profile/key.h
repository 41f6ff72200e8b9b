/* Checks JSON against a table of keys and gives it one canonical form: sizes in bytes, times in
 * seconds, paths absolute. The canonical form is itself valid input. */
#pragma once

#include "base/json.h"

#define KEY_MOST_BYTES 0x1p50
#define KEY_MOST_SECONDS (366 * 86400.0)

enum key_shape {
	KEY_ONE,
	KEY_LIST,
	/* An object whose names the user chooses. */
	KEY_MAP,
};

struct key;

/* One value to check. Relative paths in it start at `base`. */
struct key_input {
	const struct key *key;
	const cJSON *value;
	const char *base;
};

typedef int key_reader(struct key_input input, cJSON **out, struct error *err);

struct key {
	const char *name;
	/* With both of these, a value is an object with `fields` or a shorthand for `read`. */
	key_reader *read;
	const struct key *fields;
	enum key_shape shape;
	double least, most;
	/* For key_choice: words with spaces between. */
	const char *choices;
	/* Checks each name of a map. */
	int (*check_name)(const char *name, struct error *err);
	bool required;
	/* It replaces the list or object that it extends, where others add to it. */
	bool replaces;
};

/* Checks the value of one key. Errors start with `path`, which may be empty. */
int key_read(struct key_input input, const char *path, cJSON **out, struct error *err);

/* Checks an object against a table. */
int key_read_object(const struct key *fields, const cJSON *object, const char *base, cJSON **out,
                    struct error *err);

/* The key at a dotted path, or NULL. */
const struct key *key_find(const struct key *fields, const char *path);

/* Lays the canonical object `over` on top of `under`. */
void key_merge(const struct key *fields, cJSON *under, const cJSON *over);

int key_wrong_type(const cJSON *value, const char *expected, struct error *err);

/* Readers. Those of numbers keep to `least` and `most`. */
key_reader key_text, key_word, key_flag, key_size, key_time, key_number, key_count, key_path,
	key_inner_path, key_choice, key_command;

/* Where a secret value comes from: "env", "file", or systemd's "credential". */
extern const struct key key_source_keys[];
