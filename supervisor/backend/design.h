/* Turns a plan into the two halves of a virtual machine: the *outer* sandbox, an ordinary one whose
 * payload is QEMU, and the spec of the container that the guest makes. */
#pragma once

#include "supervisor/plan/plan.h"

/* What is needed to start the machine once the outer sandbox has been defined. Starts as {0}. */
struct vm_design {
	struct list qemu;
	/* A packed struct guest_setup. */
	struct buffer setup;
	/* The payload's own limits. */
	struct resource_limits limits;
	uint64_t lifetime_ms, boot_ms;
	uint16_t ports[VM_MAX_LISTENERS];
	size_t port_count;
};

/* Uses up the plan's root. */
int design_make(struct plan *plan, struct vm_design *design, struct sandbox_spec *outer,
                struct error *err);

void design_free(struct vm_design *design);
