#include "base/json_pack.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "helpers/recorder/recording.h"
#include "protocol/recorder.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static const struct permit permits[] = {
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_RECV),
	PERMIT_IF(ioctl, 1, SECCOMP_IOCTL_NOTIF_SEND),
	PERMIT_IF(ioctl, 1, CALLS_SET_LISTENER_FLAGS),
	PERMIT_IF(ioctl, 1, TCGETS),
	PERMIT_IF(ioctl, 1, FIONREAD),
	PERMIT(process_vm_readv),
	PERMIT_IF(getsockopt, 2, SO_TYPE),
	PERMIT(pipe2),
	PERMIT(pwrite64),
	PERMIT_IF(fcntl, 1, F_SETFL),
	PERMIT_IF(fcntl, 1, F_SETPIPE_SZ),
};

static int receive_command(struct command *command, struct error *err)
{
	AUTO_PACK struct pack pack = {0};
	if (pack_receive(HELPER_CHANNEL, SIZE_MAX, &pack) < 0)
		return error_system(err, "the recorder cannot receive its next command");
	json_pack(&pack, &command->settings);
	for (size_t i = 0; i < COUNT_OF(command->caller); i++) {
		pack_fd(&pack, &command->caller[i]);
		pack_fd(&pack, &command->ends[i]);
	}
	pack_fd(&pack, &command->late);
	return pack_is_finished(&pack) ? 0
	                               : error_invalid(err, "a recorder's command is malformed");
}

static struct command await_command(struct recorder *recorder)
{
	struct error err;
	struct command command = {0};
	struct message message;
	for (int fd = -1; message_receive(HELPER_CHANNEL, &message, &fd, 0) > 0;) {
		if (message.type == RECORDER_SECRETS)
			recorder_take_secrets(recorder, fd);
		if (message.type != RECORDER_NEXT)
			continue;
		if (receive_command(&command, &err) < 0)
			message_fail(HELPER_CHANNEL, &err);
		return command;
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err;
	struct recorder recorder = {0};
	cJSON *settings = NULL;
	if (confine_self(argv, permits, COUNT_OF(permits), &settings, &err) < 0 ||
	    recorder_load_secrets(&recorder, json_get(settings, "redact"), &err) < 0 ||
	    calls_read_policy(RECORDER_POLICY, &recorder.policy, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	struct command command = {.settings = settings,
	                          .caller = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
	                          .ends = {RECORDER_INPUT, RECORDER_OUTPUT, RECORDER_ERRORS},
	                          .late = json_flag(settings, "hands_over") ? RECORDER_LATE : -1};
	if (!json_get(settings, "command"))
		command = await_command(&recorder);
	for (;; command = await_command(&recorder)) {
		recording_perform(&recorder, command);
		report_message(&(struct message){RECORDER_DONE});
	}
}
