/* The front's `struct sandbox`. Each of its operations is a request to the monitor, which has the
 * real one. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/client/client.h"

/* Tells the monitor what the sandbox of `role` consists of. Only before the seal. */
int remote_define(struct client *client, enum sandbox_role role, struct sandbox_spec *spec,
                  struct error *err);

/* As the `create` of struct sandbox_backend. `notes` may be NULL. */
int remote_create(struct client *client, enum sandbox_role role, struct sandbox **sandbox,
                  struct list *notes, struct error *err);
