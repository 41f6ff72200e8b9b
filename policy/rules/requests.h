/* Rules on a site's requests, such as "ask POST /checkout". */
#pragma once

#include "base/error.h"
#include "base/list.h"

#define REQUESTS_WEBSOCKET "WEBSOCKET"

/* From the mildest to the strictest. */
enum request_action { REQUEST_ALLOW, REQUEST_ASK, REQUEST_DENY };

/* Checks a rule, and gives it as "action METHOD,METHOD /path". */
int requests_parse(const char *text, char **canonical, struct error *err);

/* The first of the canonical `rules` that matches decides; if none does, the request is denied.
 * Servers read a path in different ways, so each way is judged and the strictest outcome holds. */
enum request_action requests_judge(const struct list *rules, const char *method,
                                   const char *target);

/* Whether every server reads this path the same way. */
bool requests_path_is_plain(const char *path);

/* The values of `name` in a query or form, decoded. */
struct list requests_form_values(const char *form, size_t size, const char *name);

/* Percent-decodes `text`. %00 becomes \1, so that the result is one C string. */
char *requests_decode(const char *text);
