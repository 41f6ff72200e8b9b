/* Where the parts of a run report: events, remarks, and requests to stop.
 *
 * The sink only takes note. lifecycle.c acts on a request to stop after the callback that made it
 * has returned, so no part is torn down under its own feet. */
#pragma once

#include "base/child.h"
#include "base/loop.h"
#include "policy/redact/redact.h"
#include "supervisor/record/events.h"
#include "supervisor/record/record.h"
#include "supervisor/run/ending.h"

/* A run's phases, in order. They are bits, so that a table's row can name several. */
enum run_phase {
	/* The payload's sandbox has no process yet. */
	PHASE_PREPARING = 1 << 0,
	/* The sandbox is setting itself up. */
	PHASE_STARTING = 1 << 1,
	PHASE_RUNNING = 1 << 2,
	/* The run has been told to stop, and the sandbox is still there. */
	PHASE_STOPPING = 1 << 3,
	/* The sandbox is gone. The recorder and the gate pass on the last of its bytes. */
	PHASE_DRAINING = 1 << 4,
	PHASE_COLLECTING = 1 << 5,
	PHASE_DONE = 1 << 6,
};

enum {
	PHASES_WITH_SANDBOX = PHASE_STARTING | PHASE_RUNNING | PHASE_STOPPING,
	PHASES_SUPERVISED = PHASES_WITH_SANDBOX | PHASE_DRAINING,
	PHASES_ALL = PHASE_PREPARING | PHASES_SUPERVISED | PHASE_COLLECTING,
};

/* Where a pooled sandbox stands; see pool/standby.h. Any other is always taken. */
enum pool_stage { STAGE_TAKEN, STAGE_WARMING, STAGE_WAITING, STAGE_BEING_TAKEN };

/* The limits that the payload's own cgroup does not tell of. */
enum soft_limit {
	LIMIT_TRANSFER,
	LIMIT_CONNECTIONS,
	LIMIT_NAMES,
	LIMIT_QUESTIONS,
	LIMIT_LOG,
	/* An OOM kill in the cgroup of one command. */
	LIMIT_MEMORY,
	LIMIT_IDLE,
	SOFT_LIMITS
};

/* What the parts have reported so far. */
struct reported {
	enum run_phase phase;
	enum pool_stage stage;
	struct ending ending;
	/* How often the run has been told to stop or, after that, to be killed; and the signal that
	 * the payload is to get. */
	unsigned stops;
	int stop_signal;
	/* One of the stops was meant for every run. */
	bool is_stopped_with_all;
	/* For how many reasons the run's clock stands still. */
	int holds;
	/* How many of the caller's requests are under way, and when the sandbox was last in use. */
	int uses;
	uint64_t last_use_ms;
	bool limits_hit[SOFT_LIMITS];
	/* Lines to print before the payload starts, and phrases for the closing line. */
	struct list notes, remarks;
	/* One of the remarks must be said even with -q. */
	bool has_warning;
};

struct sink;

/* All of these must outlast the sink. Events are dropped until `events` has been opened. */
struct sink *sink_new(cJSON *result, struct record *record, struct events *events,
                      struct redactor *redactor);
void sink_free(struct sink **sink);

const struct reported *sink_reported(const struct sink *sink);
bool sink_is_in(const struct sink *sink, unsigned phases);
bool sink_is_taken(const struct sink *sink);
bool sink_has_ending(const struct sink *sink);

/* The result so far. Each part fills in its own fields. */
cJSON *sink_result(const struct sink *sink);

/* Stores the result so far, so that it would outlast a crash. */
int sink_save(struct sink *sink, struct error *err);

/* Stores the list of open questions. */
int sink_save_questions(struct sink *sink, const cJSON *list, struct error *err);

/* Asks for the run to end. */
void sink_request(struct sink *sink, const struct cause *cause);
PRINTF_LIKE(3, 4) void sink_stop(struct sink *sink, enum reason reason, const char *format, ...);

/* Asks for the run to end at once, as an error. */
void sink_fail(struct sink *sink, const char *detail);
void sink_fail_by_death(struct sink *sink, const char *name, struct child_end end);

/* Settles why the run will end, unless that is settled, and lets it go on for now. */
void sink_decide(struct sink *sink, const struct cause *cause);

/* Adds an event, and takes over `fields`. A run that cannot be recorded ends. */
void sink_event(struct sink *sink, const char *type, cJSON *fields);

/* Adds the events that a pooled sandbox has had before its record began. */
void sink_release_events(struct sink *sink);

/* For events that a helper has counted and not sent. */
void sink_count_dropped(struct sink *sink, const char *type, uint64_t count);

/* From the type of an event to how many of those the record lacks. */
const cJSON *sink_dropped(const struct sink *sink);

PRINTF_LIKE(2, 3) void sink_note(struct sink *sink, const char *format, ...);
PRINTF_LIKE(2, 3) void sink_remark(struct sink *sink, const char *format, ...);
/* A remark on something that is lost or in doubt, though the run may look like a success. */
PRINTF_LIKE(2, 3) void sink_warn(struct sink *sink, const char *format, ...);
/* A copy of the caller's `text` without the run's secrets. */
char *sink_redact(const struct sink *sink, const char *text);
/* The caller has used the sandbox. `change` is 1 when a request begins, -1 when it ends, or 0. */
void sink_note_use(struct sink *sink, int change);
void sink_hit_limit(struct sink *sink, enum soft_limit limit);

/* Adds to, or takes from, the number of reasons for which the run's clock stands still. */
void sink_hold_clock(struct sink *sink, int change);

/* Waits for `fd` to be readable, and keeps `loop` going. Fails if the run is stopped meanwhile. */
int sink_await(struct sink *sink, struct loop *loop, int fd, uint64_t deadline_ms,
               struct error *err);

/* From STAGE_WARMING on, events are held back. */
void sink_set_stage(struct sink *sink, enum pool_stage stage);

/* For lifecycle.c, claim.c and run.c alone. */
void sink_enter(struct sink *sink, enum run_phase phase);
struct ending *sink_ending(struct sink *sink);

/* Removes secrets from the detail of the ending. */
void sink_redact_ending(struct sink *sink);
