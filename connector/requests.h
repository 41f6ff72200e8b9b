/* The requests that a client can make. */
#pragma once

#include "connector/call.h"

/* NULL if there is no such request. */
call_server *requests_find(const char *type);

/* In command.c, copy.c and pool.c. */
call_server serve_exec, serve_put, serve_get, serve_diff, serve_freeze, serve_take;
/* Whether the sandbox is pooled, and no take has been asked for. */
bool pool_is_untaken(const struct call *call);
