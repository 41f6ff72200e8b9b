/* What the head of a call to an API may be, and the swap of the stand-in for the key. */
#pragma once

#include "gate/api/usage.h"
#include "gate/wire/http.h"

/* `entry` is one of the settings' "apis". `target` is the path and query. */
int head_route(const cJSON *entry, const struct http_message *request, const char *target,
               enum endpoint *endpoint, struct error *err);

/* Gives -EACCES unless the request's one credential is the stand-in. */
int head_swap_key(const cJSON *entry, struct http_message *request, const char *target,
                  struct error *err);

/* Whether a page in a browser sent the request. */
bool head_is_from_page(const struct http_message *request);
