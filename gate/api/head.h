/* Checks an API call's method, path and headers, and swaps the stand-in for the API key. */
#pragma once

#include "gate/api/usage.h"
#include "gate/wire/http.h"

/* Checks the method and `target` (path and query) against an API's `entry`. Sets `*endpoint`. */
int head_route(const cJSON *entry, const struct http_message *request, const char *target,
               enum endpoint *endpoint, struct error *err);

/* Puts the API key in the request. Gives -EACCES unless its only credential is the stand-in. */
int head_swap_key(const cJSON *entry, struct http_message *request, const char *target,
                  struct error *err);

/* Whether a page in a browser sent the request. */
bool head_is_from_page(const struct http_message *request);
