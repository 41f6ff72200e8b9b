#include "supervisor/backend/backends.h"

#include "supervisor/backend/vm.h"
#include "supervisor/client/remote.h"

struct backends {
	struct client *monitor;
	/* Those of containers are empty. */
	struct vm_design designs[SANDBOX_ROLES];
};

struct backends *backends_new(struct client *monitor)
{
	struct backends *backends = mem_alloc(sizeof *backends);
	backends->monitor = monitor;
	return backends;
}

void backends_free(struct backends **backends)
{
	for (enum sandbox_role role = 0; *backends && role < SANDBOX_ROLES; role++)
		design_free(&(*backends)->designs[role]);
	mem_release(backends);
}

int backends_define(struct backends *backends, enum sandbox_role role, struct plan *plan,
                    struct error *err)
{
	design_free(&backends->designs[role]);
	if (!plan->machine.is_on)
		return remote_define(backends->monitor, role, &plan->sandbox, err);
	AUTO(sandbox_spec_free) struct sandbox_spec outer = {0};
	TRY(design_make(plan, &backends->designs[role], &outer, err));
	return remote_define(backends->monitor, role, &outer, err);
}

int backends_create(struct backends *backends, enum sandbox_role role, struct sandbox **sandbox,
                    struct list *notes, struct error *err)
{
	const struct vm_design *design = &backends->designs[role];
	TRY(remote_create(backends->monitor, role, sandbox, notes, err));
	if (design->qemu.count)
		*sandbox = vm_create(backends->monitor, design, *sandbox);
	return 0;
}
