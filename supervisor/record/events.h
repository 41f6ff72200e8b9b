/* events.jsonl. Only the supervisor writes it. Each line has the hash of the one before, and the
 * result has the hash of the last. */
#pragma once

#include "base/digest.h"
#include "base/table.h"
#include "protocol/helper.h"

#define EVENTS_FILE "events.jsonl"

/* Of each type, no more than this is kept. */
enum { EVENTS_MAX_OF_A_TYPE = HELPER_MAX_EVENTS, EVENTS_MAX_BYTES_OF_A_TYPE = 8 << 20 };

struct events {
	int fd;
	char *run_id;
	struct digest last;
	uint64_t count;
	/* From a type to how much of it there has been. */
	struct table kinds;
	/* From a type to the number that passed its cap. */
	cJSON *dropped;
};

#define EVENTS_NONE ((struct events){.fd = -1})
#define AUTO_EVENTS AUTO(events_close)

/* Takes over the file. Starts it, or goes on from the last whole line that a crashed run left. */
int events_open(struct events *events, int fd, const char *run_id, struct error *err);

/* Before the first event: the run has got another id. */
void events_rename(struct events *events, const char *run_id);

/* Takes over `fields`, which must be redacted already. */
int events_add(struct events *events, const char *type, cJSON *fields, struct error *err);

/* For events that a helper has counted and not sent. */
void events_count_dropped(struct events *events, const char *type, uint64_t count);

/* Adds the last event, and puts the chain's end into the result. */
int events_end(struct events *events, cJSON *result, struct error *err);

/* Checks the file against a finished run's result, or with NULL against itself alone. Returns the
 * number of events. */
int events_verify(int dir, const cJSON *result, struct error *err);

/* The whole lines of the file in `dir`, as a list. */
int events_read(int dir, cJSON **list, struct error *err);

/* Its first event, or NULL. */
cJSON *events_read_first(int dir);

void events_close(struct events *events);
