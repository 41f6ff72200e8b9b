/* What the parts of a run share. run.c sets it up and tears it down; between the two, loop.c
 * supervises, with signals.c, switches.c, network.c and limits.c; outputs.c collects, and ending.c
 * reports. */
#pragma once

#include "netns/netns.h"
#include "policy/redact/redact.h"
#include "protocol/collector.h"
#include "supervisor/caller.h"
#include "supervisor/outputs/delivery.h"
#include "supervisor/plan/plan.h"
#include "supervisor/record/events.h"
#include "supervisor/record/record.h"
#include "supervisor/record/result.h"
#include "supervisor/record/traffic.h"
#include "supervisor/run/helper.h"
#include "supervisor/run/run.h"
#include "supervisor/run/slot.h"
#include "supervisor/run/streams.h"
#include "supervisor/run/timings.h"

#include <uv.h>

enum stop_place { STOP_ALL, STOP_OWN, STOP_PLACES };

struct stop_triggers {
	int control;
	/* Each stop file, and the directory in which it would appear. */
	char *files[STOP_PLACES];
	int folders[STOP_PLACES];
	/* The processes whose end stops a job. */
	int callers[CALLER_MAX_ANCESTORS];
	size_t caller_count;
};

struct limits {
	int oom;
	unsigned oom_looks;
	uv_timer_t *oom_timer;
	uv_timer_t *scratch_timer;
	bool was_full[SCRATCH_PLACES];
	bool log_was_full, too_many_questions;
	struct cgroup_usage usage;
	/* When /downloads may have been full; see "full_spans" in collector/contract.h. */
	cJSON *full_spans;
	bool is_full;
	double had_room_ms;
	/* The filesystems in memory that the helpers write to, and the sum of their sizes. */
	struct list in_memory;
	uint64_t in_memory_size;
};

struct signals {
	int fd;
	/* The first signal that asked for a stop, and when it came. */
	int first;
	uint64_t first_ms;
};

struct network {
	/* Until the gate has them. */
	struct netns_listeners listeners;
	struct child gate;
	/* Where the gate asks for sockets inside. */
	int sockets;
	/* See vault.h. It is -1 once the gate has it, or if the run needs none. */
	int vault;
	/* The gate has been told to end; to do so at once; and has been killed for not doing so. */
	bool ending, cut, overdue;
	uv_timer_t *last_words;
	bool limits_hit[GATE_LIMITS];
	/* The payload failed after a packet of its own had nowhere to go. */
	bool found_no_route;
	struct traffic traffic;
};

struct outputs {
	/* A detached, read-only clone of /downloads, for the next check's sandbox. */
	int downloads;
	/* The text of each rule's schema, or an empty one. */
	struct list schemas;
	struct delivery deliveries[DESTINATIONS];
	uint64_t redactions;
};

/* How far init's own deadline lies beyond the supervisor's. */
enum { RUN_BACKSTOP_MARGIN_MS = 1000 };

struct deadline {
	uv_timer_t *timer;
	/* As of `since_ms`: the time left, and how much longer the clock may stand still. */
	uint64_t left_ms, allowance_ms, since_ms;
	int holds;
};

enum { APPROVALS_MAX_OPEN = 16 };

struct approval {
	/* The gate's. */
	int64_t number;
	enum question_kind kind;
	cJSON *item;
	uint64_t due_ms;
	struct child command;
	bool announced;
};

struct approvals {
	/* Oldest first, with room for one that is refused at once. */
	struct approval open[APPROVALS_MAX_OPEN + 1];
	size_t count, asked;
	uv_timer_t *timer;
};

/* The recorder, until it is needed. */
struct standby {
	bool waiting;
	int listener;
};

struct prompt {
	int fd;
	struct termios modes;
};

struct run {
	const struct run_options *options;
	char *id;
	char *state_dir;
	uint64_t started_ms;
	struct timings timings;
	cJSON *result;
	struct slot slot;
	struct plan plan;
	struct record record;
	uint64_t state_limit;
	struct events events;
	struct secrets secrets;
	/* The profile's APIs, with their stand-ins. */
	cJSON *apis;
	/* NAME=VALUE for each variable that the runtimes' activation scripts have set. */
	struct list activated;
	struct redactor redactor;
	/* The profile without its secrets, until the first event has it. */
	cJSON *shown_profile;
	struct streams streams;
	struct child init;
	struct child recorder;
	struct standby standby;
	struct network network;
	struct outputs outputs;

	uv_loop_t *loop;
	struct deadline deadline;
	struct approvals approvals;
	struct prompt prompt;
	uv_timer_t *grace_timer;
	/* How often the run has been told to stop or, after that, to be killed. */
	unsigned stops;

	uv_timer_t *drain_timer;
	struct signals signals;
	struct stop_triggers stop_triggers;
	struct limits limits;

	/* The first cause that ended the run, if it was not the payload's own exit. */
	struct ending ending;
	/* The signal that the payload gets once the network is cut, or 0. */
	int pending_signal;
	bool payload_started;
	bool paused, taken_over;
	int user_namespace;
	struct session *sessions;
	uv_timer_t *up_timer;
	/* The payload's wait status, or -1. */
	int payload_status;
	/* Why the command could not be run, or NULL. */
	char *exec_failure;
	/* See redaction.h. */
	bool stdout_is_data;
	uint64_t redactions;
	/* Phrases for the closing line. */
	struct list remarks;
};
