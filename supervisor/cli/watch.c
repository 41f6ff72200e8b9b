/* paddock watch. supervisor/watch/launch.h tells how the console works. */
#include "base/fd.h"
#include "base/units.h"
#include "netns/listeners.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/watch/launch.h"

#include <unistd.h>

enum { FIRST_FREE_PORT = 1024 };

static const struct option watch_options[] = {
	{"port", 0, "PORT", "Listen on this port, not on a free one"},
	{"identity", 0, "FILE", "The age key that decrypts frames, as made by age-keygen"},
	{0},
};

static int serve(const struct arguments *arguments, struct error *err)
{
	double number = 0;
	const char *chosen = options_get(arguments, "port");
	if (chosen && (!units_parse_number(chosen, &number) || number > UINT16_MAX))
		return error_invalid(err, "--port: \"%.80s\" is not a port", chosen);
	uint16_t port = (uint16_t)number;
	if (arguments->only_of && port && port < FIRST_FREE_PORT)
		return error_set(err, EPERM, "--port: only root may listen below %d",
		                 FIRST_FREE_PORT);
	AUTO_CLOSE int listener = listeners_open_published(&port, err);
	if (listener == -EADDRINUSE)
		return error_set(err, EADDRINUSE,
		                 "--port: %u is in use; choose another, or leave it out", port);
	TRY(listener);
	return watch_launch(arguments,
	                    &(struct watch_task){.listener = listener, .output = STDOUT_FILENO},
	                    err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	return serve(arguments, &err) < 0 ? say_error(&err) : 0;
}

const struct command command_watch = {
	.name = "watch",
	.usage = "[--port PORT] [--identity FILE] [ID]",
	.summary = "Serve the console, a web page that shows runs and can approve and stop them",
	.options = watch_options,
	.perform = perform,
	.max_operands = 1,
	.for_submitters = true,
};
