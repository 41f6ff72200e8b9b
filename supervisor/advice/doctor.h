/* Tries each thing that a run needs on this host. */
#pragma once

#include "base/json.h"

struct doctor_options {
	/* The virtual machine does not use KVM. */
	bool emulates;
	/* May be NULL. */
	const char *cgroup_parent;
	/* doctor_examine sets this: a throwaway state directory, which PADDOCK_STATE_DIR names. */
	const char *state_dir;
};

/* A list of {"check", "status", "detail"}. A status is "ok", "warning" or "failed", and the detail
 * of the last two has the remedy. The trial runs leave no record. */
int doctor_examine(const struct doctor_options *given, cJSON **findings, struct error *err);
