#include "supervisor/plan/sizing.h"

#include "sandbox/host/cgroup/hierarchy.h"

#include <sched.h>

#define CGROUPS_INSIDE "/sys/fs/cgroup"

/* sysconf(_SC_NPROCESSORS_ONLN) counts what this file lists. */
static void add_processors(struct plan *plan)
{
	cpu_set_t usable;
	int count = (int)(plan->limits.cpus + 0.999);
	if (!count || sched_getaffinity(0, sizeof usable, &usable) < 0 ||
	    count >= CPU_COUNT(&usable))
		return;
	AUTO_FREE char *text = count > 1 ? mem_format("0-%d\n", count - 1) : mem_strdup("0\n");
	root_add(&plan->root, ROOT_FILE, "/sys/devices/system/cpu/online", text);
}

void sizing_add(struct plan *plan, const struct cgroup *cgroup)
{
	const char *const *paths = cgroup->payload.path;
	add_processors(plan);
	if (cgroup->version == 2) {
		root_add(&plan->root, ROOT_BIND, CGROUPS_INSIDE, paths[CGROUP_UNIFIED]);
		return;
	}
	for (enum cgroup_tree tree = 0; tree < CGROUP_UNIFIED; tree++) {
		AUTO_FREE char *target = mem_format(CGROUPS_INSIDE "/%s", hierarchy_names[tree]);
		if (paths[tree])
			root_add(&plan->root, ROOT_BIND, target, paths[tree]);
	}
}
