#include "supervisor/run/deadline.h"

#include <sys/param.h>

struct deadline deadline_at(struct deadline deadline, uint64_t now)
{
	uint64_t passed = now - deadline.since;
	uint64_t excused = deadline.is_held ? MIN(passed, deadline.allowance) : 0;
	deadline.allowance -= excused;
	deadline.left -= MIN(passed - excused, deadline.left);
	deadline.since = now;
	return deadline;
}

uint64_t deadline_due_in(const struct deadline *deadline)
{
	return deadline->left + (deadline->is_held ? deadline->allowance : 0);
}
