#include "base/message.h"
#include "supervisor/recorder/denials.h"
#include "supervisor/recorder/recorder.h"
#include "supervisor/recorder/relay.h"

#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct permit permits[] = {
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_RECV),
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_SEND),
};

struct recorder {
	struct relay input;
	struct relay outputs[2];
	int output_count;
	struct denials denials;
};

static int start(struct recorder *recorder, struct error *err)
{
	AUTO_JSON cJSON *settings = NULL;
	TRY(confine_read_settings(&settings, err));
	TRY(confine_self(settings, permits, COUNT_OF(permits), err));
	if (json_flag(settings, "explain"))
		TRY(denials_read_policy(&recorder->denials, RECORDER_POLICY, err));
	bool terminal = json_flag(settings, "terminal");
	recorder->output_count = json_flag(settings, "separate_errors") ? 2 : 1;
	for (int i = 0; i < recorder->output_count; i++) {
		recorder->outputs[i] =
			(struct relay){RECORDER_OUTPUT + i, STDOUT_FILENO + i, terminal};
		TRY(relay_start_output(&recorder->outputs[i], err));
	}
	recorder->input = (struct relay){STDIN_FILENO, RECORDER_INPUT, terminal};
	return relay_start_input(&recorder->input, err);
}

/* Returns when the supervisor has no more to say. */
static void serve(struct recorder *recorder)
{
	struct pollfd sources[] = {{.fd = HELPER_CHANNEL, .events = POLLIN},
	                           {.fd = -1, .events = POLLIN}};
	struct pollfd *listener = &sources[1];
	for (;;) {
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			continue;
		if (listener->revents & POLLIN)
			denials_answer(&recorder->denials, listener->fd);
		else if (listener->revents)
			listener->fd = -1;
		struct message message;
		if (sources[0].revents &&
		    (message_receive(HELPER_CHANNEL, &message, &listener->fd, 0) <= 0 ||
		     message.type != MESSAGE_STARTING))
			return;
	}
}

int main(void)
{
	struct error err;
	struct recorder recorder = {0};
	if (start(&recorder, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	serve(&recorder);
	for (int i = 0; i < recorder.output_count; i++)
		relay_finish(&recorder.outputs[i]);
	_exit(0);
}
