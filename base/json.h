/* JSON through cJSON, without its leniency: duplicate keys, trailing text, \u0000 and deep nesting
 * are errors, and keys match by exact case. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>

enum { JSON_MAX_DEPTH = 32 };

#define AUTO_JSON AUTO(json_release)

/* Visits the items of an array or object, which may be NULL. */
#define JSON_EACH(item, parent) \
	for (cJSON * (item) = json_first(parent); (item); (item) = (item)->next)

/* Makes cJSON allocate as base/mem does, so that building a value cannot fail. Call it first. */
void json_setup(void);

void json_release(cJSON **value);
cJSON *json_first(const cJSON *parent);
size_t json_length(const cJSON *parent);

int json_parse(const char *text, cJSON **out, struct error *err);

/* A parsed number that a double may not hold keeps its digits, and json_format writes those.
 * Returns them, or NULL for any other value. */
const char *json_digits(const cJSON *value);

/* Reads and parses a file that Paddock wrote itself. One that is absent, or that a crash has cut
 * short, gives NULL and no error. */
int json_recover(int dir, const char *path, cJSON **out, struct error *err);

/* The value at a dotted path of keys, or NULL. */
cJSON *json_get(const cJSON *object, const char *path);

/* These return `fallback`, 0 or false where the value is absent or of another type. */
const char *json_text(const cJSON *object, const char *path, const char *fallback);
double json_number(const cJSON *object, const char *path);
uint64_t json_count(const cJSON *object, const char *path);
bool json_flag(const cJSON *object, const char *path);
struct list json_strings(const cJSON *object, const char *path);

/* A string from any bytes; see text_repair. */
cJSON *json_new_text(const char *text);
cJSON *json_new_strings(const struct list *list);

/* Sets one key, in place if it exists, and takes over `value`. Returns `value`. */
cJSON *json_set(cJSON *object, const char *key, cJSON *value);
void json_set_text(cJSON *object, const char *key, const char *text);
void json_set_count(cJSON *object, const char *key, uint64_t count);
void json_add_count(cJSON *object, const char *key, uint64_t more);
void json_set_flag(cJSON *object, const char *key, bool flag);

/* The object under `key`, which is made if it is absent. */
cJSON *json_obtain(cJSON *object, const char *key);

/* A new object with copies of those `keys`, a list that ends in NULL, that `object` has. */
cJSON *json_pick(const cJSON *object, const char *const *keys);

/* Also sorts the keys of an object. */
void json_sort(cJSON *array, int (*compare)(const cJSON *, const cJSON *));

/* Text that ends in a newline, indented or on one line, and that a terminal does not act on. */
char *json_format(const cJSON *value, bool indented);

/* A file in memory with the value on one line, or a negative errno. */
int json_to_fd(const cJSON *value);

/* "a string", "a list" and so on, for messages. */
const char *json_type_name(const cJSON *value);
