/* paddock-monitor does all that needs root once a run is under way, so that the front needs none.
 *
 * The front starts it first of all, and while both are root tells it what the run consists of. Then
 * the front seals it and gives up root. From there on the monitor serves only the requests of
 * protocol/monitor.h, one at a time. It reads no JSON, and no byte from a payload or a helper.
 *
 * It is the parent of the sandboxes and helpers, and they die with it. It exits when the channel
 * closes. If the front was killed, the lease then stays for the next sweep. */
#pragma once

#include "sandbox/host/cgroup/cgroup.h"
#include "sandbox/host/lease.h"
#include "sandbox/sandbox.h"
#include "supervisor/common/exchange.h"

/* Bits, so that a row of the table can name several. */
enum monitor_phase {
	/* Nothing is reserved yet. */
	MONITOR_NEW = 1 << 0,
	/* The cgroups are named, and not yet made. */
	MONITOR_RESERVED = 1 << 1,
	MONITOR_PREPARING = 1 << 2,
	/* The front has no root from here on. */
	MONITOR_SEALED = 1 << 3,
	MONITOR_RUNNING = 1 << 4,
	/* No process of the payload is left. */
	MONITOR_COLLECTING = 1 << 5,
	MONITOR_RELEASED = 1 << 6,
	MONITOR_STARTED = MONITOR_RUNNING | MONITOR_COLLECTING,
};

/* The largest request is a result with all its files, or a root with several bundles of roots. */
enum { MONITOR_MAX_CHILDREN = 128, MONITOR_MAX_REQUEST_BYTES = 256 << 20 };

/* A child that is no sandbox's init. */
struct tracked_child {
	/* 0 in a free entry. */
	pid_t pid;
	enum { CHILD_HELPER, CHILD_HOOK, CHILD_JOINER } kind;
};

struct monitor {
	enum monitor_phase phase;
	/* How often each request has come. */
	unsigned served[MONITOR_REQUEST_TYPES];
	/* The first id of the lease. */
	uid_t first_id;
	struct cgroup cgroup;
	struct sandbox_grant grant;
	struct sandbox_spec specs[SANDBOX_ROLES];
	struct sandbox *sandboxes[SANDBOX_ROLES];
	struct run_spec run;
	struct tracked_child children[MONITOR_MAX_CHILDREN];
	/* The filesystems in memory that the helpers write to, and the sum of their sizes. */
	struct list in_memory;
	uint64_t in_memory_size;
};

/* One request, while it is served. */
struct call {
	uint32_t type;
	struct monitor_request request;
	/* For a call of struct sandbox_ops: the sandbox of its subject, which exists. */
	struct sandbox *sandbox;
	/* What has followed the request, for the types that have more. */
	struct reservation reservation;
	struct resource_limits limits;
	struct sandbox_spec spec;
	struct run_spec run;
	/* The descriptors that are packed here are closed once it is sent, or has failed. */
	struct pack reply;
};

typedef int monitor_handler(struct monitor *monitor, struct call *call, struct error *err);

/* setup.c */
monitor_handler serve_probe, serve_clear_cgroups, serve_reserve, serve_make_cgroups, serve_seal,
	serve_hear_claimer, serve_release;

/* sandboxes.c */
monitor_handler serve_define, serve_create, serve_open_places, serve_open_streams, serve_start,
	serve_exec, serve_ran_out_of_memory, serve_end_command, serve_open_view, serve_signal,
	serve_freeze, serve_connect, serve_usage, serve_wait, serve_destroy;

/* children.c */
monitor_handler serve_start_helper, serve_start_hook, serve_signal_child, serve_reap_child;

/* files.c */
monitor_handler serve_find_stop_file, serve_create_output, serve_commit, serve_change_record,
	serve_write_caller_file, serve_prune;
