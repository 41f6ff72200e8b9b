/* Brings a download to the folder that a client has named.
 *
 * A client names a folder of the host, and later reads the file there. The browser is given a
 * folder in /downloads instead. A thread with a connection of its own hears when a download is
 * complete, gives the file its name in /downloads, and has it copied out, past the output rules.
 * Until then the clients' own "completed" events are held back. If the file does not arrive, or
 * that thread has lost its connection, they say "canceled". */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct downloads;

/* `max_bytes` is for all deliveries together. */
struct downloads *downloads_new(uint64_t max_bytes);
/* Starts over with another such limit. */
void downloads_limit(struct downloads *downloads, uint64_t max_bytes);
/* Starts that thread, for a browser that has just started. */
int downloads_watch(struct downloads *downloads, const cJSON *version, struct error *err);

/* Rewrites the `params` of a setDownloadBehavior from the client with this number. */
int downloads_redirect(struct downloads *downloads, unsigned client, cJSON *params,
                       struct error *err);

/* Whether this method is one of the browser's events on a download. */
bool downloads_is_event(const char *method);
/* Makes such an event safe to pass on. Returns false if it names no download. */
bool downloads_clean_event(cJSON *event);
/* Returns false if the clean event must wait for its file. Otherwise it now tells the truth. */
bool downloads_settle_event(struct downloads *downloads, unsigned client, cJSON *event);
/* Waits for the delivery under way, and lets no other start. */
void downloads_finish(struct downloads *downloads);
