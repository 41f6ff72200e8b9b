/* paddock-vm is the only reader of what a guest says. It has a uid of its own and an empty root.
 *
 * It stands between the front and two inits: that of the *outer* sandbox, in which QEMU runs, and
 * the guest's. The outer one keeps the deadline, and ends when this helper closes its channel or
 * dies. So nothing that a guest does can make it outlast the run. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/text.h"
#include "base/units.h"
#include "helpers/common/confine.h"
#include "protocol/init.h"
#include "vm/helper/requests.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the output that a machine has sent before it was killed. */
enum { LAST_OUTPUT_MS = 200, MAX_CONSOLE_SIZE = 64 * KIB, MAX_SHOWN_SIZE = 600 };

static const struct permit permits[] = {
	PERMIT(accept4),
	PERMIT(dup),
	PERMIT(socketpair),
	PERMIT(shutdown),
	PERMIT(sendto),
	PERMIT(recvfrom),
	PERMIT(setsockopt),
	PERMIT(pwrite64),
	PERMIT_IF(fcntl, 1, F_GETFL),
	PERMIT_IF(fcntl, 1, F_SETFL),
};

struct helper {
	cJSON *settings;
	struct commands commands;
	struct requests requests;
	/* Each is -1 once it has been closed. */
	int outer, console;
	/* What QEMU and the guest's kernel have printed before the command's start. */
	struct buffer printed;
	/* When the command must have started, or 0 before INIT_GO. */
	uint64_t boot_deadline;
	bool has_sent_go, has_started;
	/* QEMU's wait status, or -1. */
	int status;
};

static const struct command *first_command(const struct helper *helper)
{
	return &helper->commands.items[0];
}

static void read_console(struct helper *helper)
{
	struct buffer *printed = &helper->printed;
	ssize_t size = read(helper->console, buffer_reserve(printed, 4 * KIB), 4 * KIB);
	if (size > 0)
		buffer_commit(printed, (size_t)size);
	if (size <= 0 || printed->length > MAX_CONSOLE_SIZE)
		fd_close(&helper->console);
}

/* A panic ends with a long trace, so its own line says more. */
static char *summarise_console(struct helper *helper)
{
	while (helper->console >= 0 && fd_wait(helper->console, POLLIN, 0) == 0)
		read_console(helper);
	const char *all = buffer_text(&helper->printed), *panic = strstr(all, "Kernel panic");
	size_t length = strlen(all);
	AUTO_FREE char *part = panic ? mem_strndup(panic, strcspn(panic, "\r\n"))
	                             : mem_strdup(all + length - MIN(length, MAX_SHOWN_SIZE));
	AUTO_LIST struct list lines = list_split(part, "\r\n");
	AUTO_FREE char *line = list_join(&lines, " / ");
	return text_escape(*line ? line : "it printed nothing");
}

static int fail_to_boot(struct helper *helper, const char *how, struct error *err)
{
	AUTO_FREE char *printed = summarise_console(helper);
	return error_set(err, ECHILD, "the virtual machine %s: %s", how, printed);
}

static void send_go(struct helper *helper)
{
	struct guest_go go = {0};
	clock_gettime(CLOCK_REALTIME, &go.now);
	if (getrandom(go.seed, sizeof go.seed, 0) == sizeof go.seed)
		mux_send(helper->commands.mux,
		         (struct mux_frame){.kind = GUEST_GO, .size = sizeof go, .body = &go});
	helper->has_sent_go = true;
}

/* From the command's start on, the console could have the payload's text, so it is not read. */
static void follow_guest(struct helper *helper)
{
	const struct command *first = first_command(helper);
	if (command_has_seen(first, GUEST_BUILT) && !helper->has_sent_go)
		send_go(helper);
	if (command_has_seen(first, GUEST_STARTING) && !helper->has_started) {
		helper->has_started = true;
		fd_close(&helper->console);
		message_post(helper->outer, INIT_EXTEND,
		             (int64_t)json_count(helper->settings, "lifetime_ms"), "");
	}
	if (command_has_seen(first, GUEST_ENDED))
		fd_close(&helper->outer);
}

static void hear_front(struct helper *helper)
{
	struct message message;
	if (message_receive(HELPER_CHANNEL, &message, NULL, 0) <= 0) {
		fd_close(&helper->outer);
	} else if (message.type == INIT_CLOSE) {
		mux_send(helper->commands.mux,
		         (struct mux_frame){.kind = GUEST_CLOSE,
		                            .value = (uint32_t)message.number[INIT_VALUE]});
	} else {
		if (message.type == INIT_GO)
			helper->boot_deadline =
				clock_monotonic_ms() + json_count(helper->settings, "boot_ms");
		message_send(helper->outer, &message, -1);
	}
}

static int hear_outer_init(struct helper *helper, struct error *err)
{
	struct message message;
	if (message_receive(helper->outer, &message, NULL, 0) <= 0)
		fd_close(&helper->outer);
	else if (message.type == MESSAGE_FAILED)
		return error_set(err, ECHILD, "%s", message.text);
	else if (message.type == INIT_EXEC_FAILED)
		return error_set(err, ECHILD, "cannot run QEMU: %s: %s", message.text,
		                 strerror((int)message.number[INIT_VALUE]));
	else if (message.type == INIT_EXITED)
		helper->status = (int)message.number[INIT_VALUE];
	else if (message.type == INIT_OVERDUE)
		message_send(HELPER_CHANNEL, &message, -1);
	return 0;
}

static int time_left_to_boot(const struct helper *helper)
{
	uint64_t now = clock_monotonic_ms();
	if (!helper->boot_deadline || helper->has_started)
		return -1;
	return helper->boot_deadline > now ? (int)(helper->boot_deadline - now) : 0;
}

static int turn_mux(struct helper *helper, struct pollfd *others, size_t count, int timeout_ms,
                    struct error *err)
{
	if (mux_turn(helper->commands.mux, others, count, timeout_ms, err) < 0)
		return error_context(err, "the virtual machine has broken its protocol");
	return 0;
}

static int take_turn(struct helper *helper, struct error *err)
{
	enum { FRONT, REQUESTS, OUTER, CONSOLE, CALLS, PORTS = CALLS + GUEST_MAX_COMMANDS };
	struct pollfd sources[PORTS + VM_MAX_LISTENERS] = {[FRONT] = {HELPER_CHANNEL, POLLIN},
	                                                   [REQUESTS] = {VM_REQUESTS, POLLIN},
	                                                   [OUTER] = {helper->outer, POLLIN},
	                                                   [CONSOLE] = {helper->console, POLLIN}};
	struct command *commands = helper->commands.items;
	struct requests *requests = &helper->requests;
	size_t port_count = requests->listener_count;
	for (size_t i = 0; i < GUEST_MAX_COMMANDS; i++)
		sources[CALLS + i] =
			(struct pollfd){commands[i].is_used ? commands[i].calls : -1, POLLIN};
	for (size_t i = 0; i < port_count; i++)
		sources[PORTS + i] = (struct pollfd){requests->listeners[i].fd, POLLIN};
	TRY(turn_mux(helper, sources, PORTS + port_count, time_left_to_boot(helper), err));
	for (size_t i = 0; i < GUEST_MAX_COMMANDS; i++)
		if (sources[CALLS + i].revents && commands[i].calls >= 0)
			commands_take_answer(&helper->commands, &commands[i]);
	for (size_t i = 0; i < port_count; i++)
		if (sources[PORTS + i].revents)
			requests_accept(requests, &requests->listeners[i]);
	if (sources[CONSOLE].revents)
		read_console(helper);
	if (sources[OUTER].revents)
		TRY(hear_outer_init(helper, err));
	if (sources[FRONT].revents)
		hear_front(helper);
	int served = sources[REQUESTS].revents ? requests_serve(requests, err) : 1;
	if (served == 0)
		fd_close(&helper->outer);
	follow_guest(helper);
	if (!time_left_to_boot(helper))
		return fail_to_boot(helper, "has not started its command in time", err);
	return served;
}

static int pass_last_output(struct helper *helper, struct error *err)
{
	uint64_t deadline = clock_monotonic_ms() + LAST_OUTPUT_MS;
	for (uint64_t now;
	     !mux_is_finished(helper->commands.mux) && (now = clock_monotonic_ms()) < deadline;)
		TRY(turn_mux(helper, NULL, 0, (int)(deadline - now), err));
	return 0;
}

/* The front itself explains a SIGKILL, which may have been for memory. */
static int explain_end(struct helper *helper, struct error *err)
{
	int status = helper->status;
	if (status < 0 || status == SIGKILL ||
	    command_has_seen(first_command(helper), GUEST_EXITED))
		return 0;
	if (!helper->has_started) {
		fail_to_boot(helper, "did not boot", err);
		return error_remedy(
			err,
			"check the kernel and the QEMU; --vm-kernel and --vm-qemu choose others");
	}
	if (status == 0)
		return error_set(err, ECHILD, "the kernel of the virtual machine has stopped");
	return error_set(err, ECHILD, "QEMU has ended with status %d",
	                 WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static int supervise(struct helper *helper, struct error *err)
{
	struct commands *commands = &helper->commands;
	commands->mux = mux_new(&(struct mux_spec){.input = VM_FROM_GUEST,
	                                           .output = VM_TO_GUEST,
	                                           .max_size = GUEST_MAX_CLAIM_SIZE,
	                                           .take = commands_take_frame,
	                                           .owner = commands});
	TRY(commands_add(commands, 0, dup(HELPER_CHANNEL), err));
	while (helper->outer >= 0)
		TRY(take_turn(helper, err));
	TRY(pass_last_output(helper, err));
	return explain_end(helper, err);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err;
	struct helper helper = {.commands.usage = VM_USAGE,
	                        .requests.commands = &helper.commands,
	                        .outer = VM_OUTER_CHANNEL,
	                        .console = VM_CONSOLE,
	                        .status = -1};
	if (confine_self(argv, permits, COUNT_OF(permits), &helper.settings, &err) < 0 ||
	    supervise(&helper, &err) < 0)
		message_post(HELPER_CHANNEL, MESSAGE_FAILED, err.code, err.text);
	fd_close(&helper.outer);
	fd_wait(VM_OUTER_PIDFD, POLLIN, -1);
	_exit(0);
}
