/* What the front and the monitor send each other, and the functions that pack it. */
#pragma once

#include "netns/listeners.h"
#include "protocol/collector.h"
#include "protocol/gate.h"
#include "protocol/monitor.h"
#include "sandbox/host/cgroup/cgroup.h"
#include "supervisor/common/caller_file.h"
#include "supervisor/common/delivery.h"
#include "supervisor/common/host_command.h"

/* What a run's lease gives it. */
struct reservation {
	/* The id of each enum lease_role is this one plus the role. */
	uid_t first_id;
	/* The lease's, or CREDENTIALS_ROOTLESS_USER. The collector has it too. */
	uid_t payload_id;
	struct cgroup_request cgroup;
};

/* The profile's commands that run on the host during a run: approval.command, and then the key
 * command of each API. */
enum hook { HOOK_APPROVAL, HOOK_FIRST_KEY, HOOKS = HOOK_FIRST_KEY + GATE_MAX_APIS };

/* Everything of the host that the monitor may touch after the seal. */
struct run_spec {
	/* The locked lease, its path, and that of the control socket. */
	int lease;
	char *lease_path, *socket_path;
	/* The record's locked folder. */
	int record;
	char *record_path;
	/* The user who submitted the job through sudo, or 0. */
	uid_t submitter;
	char *state_dir;
	uint64_t state_limit;
	/* Each may be NULL. */
	char *stop_files[STOP_FILES];
	struct delivery deliveries[DESTINATIONS];
	struct caller_file caller_files[CALLER_FILES];
	struct host_command hooks[HOOKS];
	/* Of a pooled sandbox: the socket on which its claimer sends the spec that replaces this.
	 */
	int claimer;
};

#define RUN_SPEC_NONE \
	((struct run_spec){ \
		.lease = -1, \
		.record = -1, \
		.claimer = -1, \
		.deliveries = {DELIVERY_NONE, DELIVERY_NONE}, \
		.caller_files = {CALLER_FILE_NONE, CALLER_FILE_NONE, CALLER_FILE_NONE}})

/* Closes its descriptors, and touches no file. */
void run_spec_free(struct run_spec *spec);

void exchange_request(struct pack *pack, struct monitor_request *request);
void exchange_reservation(struct pack *pack, struct reservation *reservation);
void exchange_run_spec(struct pack *pack, struct run_spec *spec);
void exchange_child(struct pack *pack, struct child *child);
void exchange_child_end(struct pack *pack, struct child_end *end);

/* Reading replaces what `listeners` had. */
void exchange_listeners(struct pack *pack, struct listeners *listeners);
