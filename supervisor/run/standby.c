#include "supervisor/run/standby.h"

#include "base/fd.h"
#include "helpers/recorder/programs.h"
#include "supervisor/run/helper.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <poll.h>
#include <unistd.h>

/* About what the recorder takes to start. */
enum { MOMENT_MS = 3 };

/* A prompt must be able to suspend the recorder, and a browser is checked before its exec. */
bool standby_is_possible(const struct run *run)
{
	for (int i = 0; i < 3; i++)
		if (isatty(run->streams.caller[i]))
			return false;
	return !run->options->terminal && !run->options->explain &&
	       !streams_have_input(&run->streams) &&
	       !programs_is_browser(run->plan.command.items[0],
	                            run->plan.browser ? run->plan.browser : "");
}

static int start_recorder(struct run *run, int listener, struct error *err)
{
	struct recording recording = launch_main_recording(run);
	recording.command = NULL;
	TRY(launch_recorder(run, &recording, &run->recorder, err));
	if (listener >= 0 &&
	    message_send(run->recorder.channel, &(struct message){MESSAGE_STARTING}, listener) < 0)
		return error_system(err, "cannot pass the seccomp listener to the recorder");
	return loop_watch_recorder(run, err);
}

static void stand_down(struct run *run, bool needed)
{
	struct error err;
	if (!run->standby.waiting)
		return;
	run->standby.waiting = false;
	watch_forget(run, run->standby.listener);
	if (needed && start_recorder(run, run->standby.listener, &err) < 0) {
		watch_forget(run, run->recorder.channel);
		watch_forget(run, run->recorder.pidfd);
		helper_dismiss(&run->recorder);
		loop_fail(run, err.text);
	}
	fd_close(&run->standby.listener);
	streams_hand_over(&run->streams);
}

static void on_moment_over(struct run *run)
{
	if (run->payload_status < 0)
		stand_down(run, true);
}

/* The listener hangs up when the last process is gone. */
static void on_listener(struct run *run)
{
	struct pollfd listener = {run->standby.listener, POLLIN};
	poll(&listener, 1, 0);
	if (listener.revents & POLLIN || streams_have_output(&run->streams))
		stand_down(run, true);
	else
		watch_forget(run, run->standby.listener);
}

void standby_begin(struct run *run, int *listener)
{
	struct error err;
	const struct list *command = &run->plan.command;
	run->standby.listener = fd_take(listener);
	loop_record(run, "exec",
	            programs_describe(&run->redactor,
	                              &(struct program_call){command->items[0], *command, true}));
	watch_arm(watch_timer(run, on_moment_over), MOMENT_MS);
	if (watch_fd(run, run->standby.listener, on_listener, &err) < 0)
		loop_fail(run, err.text);
}

void standby_end(struct run *run)
{
	stand_down(run, streams_have_output(&run->streams));
}
