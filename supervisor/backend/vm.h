/* The backend that gives a sandbox a kernel of its own.
 *
 *     front ── paddock-vm ══ QEMU ══ paddock-guest ── paddock-init ── the payload
 *                            └ in the outer sandbox ─────────────────────────────┘
 *
 * QEMU is the payload of an ordinary sandbox, so the lease, the cgroups, the deadline and the
 * teardown are those of any run, and an escape from QEMU lands there. What concerns the machine as
 * a whole goes to that sandbox: a kill, a pause, and the places that the host keeps. What concerns
 * a command goes through paddock-vm to the guest, and nothing here waits for the guest's reply.
 *
 * This backend lives in the front, and so needs no root. The monitor sees only the outer sandbox.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/backend/design.h"
#include "supervisor/client/client.h"

/* Takes over `outer`, which has been created from the design's spec. */
struct sandbox *vm_create(struct client *monitor, const struct vm_design *design,
                          struct sandbox *outer);
