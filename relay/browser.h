/* Keeps a browser running for the clients. One that has crashed, or that a client has closed, is
 * started again for the next connection. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "relay/downloads.h"
#include "relay/keeper.h"

struct browser;

/* `keeper` may be NULL. */
struct browser *browser_new(struct downloads *downloads, struct keeper *keeper);
/* Stores the browser's /json/version. The browser is then ready, with the login loaded. */
int browser_await(struct browser *browser, cJSON **version, struct error *err);
/* Loads the login into a browser that was started with none. */
int browser_add_keeper(struct browser *browser, struct keeper *keeper, struct error *err);
/* A client has told the browser to close, so the next one must not reach it. */
void browser_forget(struct browser *browser);
