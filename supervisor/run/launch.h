/* Starts a run's sandboxes and its recorder. */
#pragma once

#include "protocol/recorder.h"
#include "supervisor/run/state.h"

/* The payload's sandbox, which waits for MESSAGE_GO, and the recorder. */
int launch_payload(struct run *run, struct error *err);

/* A sandbox for `plan`, under the run's ids, in `group`. `payload` has its streams and filter. */
int launch_sandbox(const struct run *run, const struct plan *plan, const struct cgroup_group *group,
                   struct payload payload, struct child *init, struct error *err);

struct recording {
	/* NULL if the first exec has passed. */
	const struct list *command;
	const struct streams *streams;
	bool terminal, raw;
	enum redaction redaction;
	/* For `paddock exec`, whose output is not logged, and which may leave processes behind. */
	bool is_session;
};

/* How the payload's own streams are recorded. */
struct recording launch_main_recording(const struct run *run);

int launch_recorder(const struct run *run, const struct recording *recording, struct child *child,
                    struct error *err);
