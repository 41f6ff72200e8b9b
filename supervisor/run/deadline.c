#include "supervisor/run/deadline.h"

#include "base/clock.h"
#include "base/message.h"
#include "base/units.h"
#include "supervisor/profile/profile.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

void deadline_pass(struct run *run)
{
	loop_stop(run, SIGTERM, REASON_TIMEOUT, EXIT_TIMEOUT, "the deadline of %s passed%s",
	          units_time_text(run->plan.time_ms).text,
	          run->init.pid ? "" : " before the caller had read all output");
}

void deadline_open(struct run *run)
{
	run->deadline = (struct deadline){watch_timer(run, deadline_pass), run->plan.time_ms,
	                                  profile_time(run->options->profile, "approval.total")};
}

static void arm(struct run *run)
{
	struct deadline *deadline = &run->deadline;
	deadline->since_ms = clock_monotonic_ms();
	uv_timer_stop(deadline->timer);
	watch_arm(deadline->timer,
	          deadline->left_ms + (deadline->holds ? deadline->allowance_ms : 0));
}

void deadline_start(struct run *run)
{
	arm(run);
}

static struct deadline as_of_now(struct deadline deadline)
{
	uint64_t passed = clock_monotonic_ms() - deadline.since_ms;
	uint64_t excused = !deadline.holds                  ? 0
	                   : passed < deadline.allowance_ms ? passed
	                                                    : deadline.allowance_ms;
	deadline.allowance_ms -= excused;
	deadline.left_ms -=
		passed - excused < deadline.left_ms ? passed - excused : deadline.left_ms;
	return deadline;
}

uint64_t deadline_left_ms(const struct run *run)
{
	return as_of_now(run->deadline).left_ms;
}

void deadline_hold(struct run *run, int change)
{
	struct deadline *deadline = &run->deadline;
	if (!uv_is_active((uv_handle_t *)deadline->timer))
		return;
	*deadline = as_of_now(*deadline);
	deadline->holds += change;
	arm(run);
	message_post(run->init.channel, MESSAGE_BACKSTOP,
	             (int64_t)(uv_timer_get_due_in(deadline->timer) + run->plan.grace_ms +
	                       RUN_BACKSTOP_MARGIN_MS),
	             "");
}

void deadline_cancel(struct run *run)
{
	uv_timer_stop(run->deadline.timer);
}
