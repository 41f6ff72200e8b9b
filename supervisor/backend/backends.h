/* Gives each of a run's sandboxes the backend that its plan asks for: the monitor's container, or a
 * virtual machine in one. Nothing that gets a sandbox from here needs to know which it is. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/client/client.h"
#include "supervisor/plan/plan.h"

struct backends;

struct backends *backends_new(struct client *monitor);
void backends_free(struct backends **backends);

/* Says what the sandbox of `role` is to be. It may use up the plan's root. Only before the seal. */
int backends_define(struct backends *backends, enum sandbox_role role, struct plan *plan,
                    struct error *err);

/* Creates that sandbox, which must not outlast `backends`. `notes` may be NULL. */
int backends_create(struct backends *backends, enum sandbox_role role, struct sandbox **sandbox,
                    struct list *notes, struct error *err);
