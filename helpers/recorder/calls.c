#include "helpers/recorder/calls.h"

#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "helpers/common/confine.h"
#include "protocol/guest.h"

#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The flag by which the asking process and the recorder hand one processor to each other. */
enum { SYNCHRONOUS_WAKE_UP = 1 };

int calls_read_policy(int fd, struct filter *policy, struct error *err)
{
	struct buffer code = {0};
	int result = fd_read_all(fd, MIB, &code);
	policy->length = code.length / sizeof *policy->code;
	policy->code = (struct sock_filter *)buffer_take(&code);
	return result < 0 ? error_system(err, "the recorder cannot read the seccomp filter") : 0;
}

struct calls calls_make(struct filter policy, const cJSON *settings, struct redactor *redactor)
{
	struct seccomp_data clone = {
		.nr = SYS_clone,
		.arch = seccomp_arch_native(),
		.args = {SIGCHLD | CLONE_NEWUSER | CLONE_NEWIPC | CLONE_NEWNET}};
	return (struct calls){
		.policy = policy,
		.programs = {.settings = settings,
	                     .redactor = redactor,
	                     .suits_firefox = filter_allows(filter_verdict(&policy, &clone))},
		.notices = -1};
}

void calls_listen(struct calls *calls, int listener)
{
	int type;
	calls->are_relayed =
		getsockopt(listener, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0;
	ioctl(listener, CALLS_SET_LISTENER_FLAGS, SYNCHRONOUS_WAKE_UP);
}

bool calls_notify(const struct calls *calls, const char *line)
{
	return write(calls->notices, line, strlen(line)) > 0;
}

static void report_denial_once(struct calls *calls, const struct seccomp_data *call,
                               int denial_errno)
{
	unsigned number = (unsigned)call->nr;
	bool *named = &calls->named[number < CALLS_REMEMBERED ? number : CALLS_REMEMBERED - 1];
	if (*named || calls->notices < 0)
		return;

	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call->nr);
	const char *code = strerrorname_np(denial_errno);
	AUTO_FREE char *line =
		mem_format("paddock: denied the system call %s (%u) with %s\n",
	                   name ? name : "unknown", number, code ? code : "an errno");
	*named = calls_notify(calls, line);
}

/* False if the calling process is gone. Other failures are fatal: it would wait for ever. */
static bool notify_ioctl(int listener, unsigned long request, void *data)
{
	struct error err;
	if (TEMP_FAILURE_RETRY(ioctl(listener, request, data)) == 0)
		return true;
	if (errno == ENOENT)
		return false;
	error_fill(&err, 0, "the recorder cannot answer a system call");
	message_fail(HELPER_CHANNEL, &err);
}

/* Returns the errno for the call, or 0. `program` is freed if the policy refuses the call. */
static int judge(struct calls *calls, const struct seccomp_data *call, struct program_call *program)
{
	uint32_t verdict = filter_verdict(&calls->policy, call);
	bool names_errno = (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
	int error = names_errno ? (int)(verdict & SECCOMP_RET_DATA) : EPERM;
	if (filter_allows(verdict))
		return programs_admit(&calls->programs, program) ? 0 : EPERM;
	report_denial_once(calls, call, error);
	arguments_free(program);
	return error;
}

static void answer_kernel(struct calls *calls, int listener, struct program_call *program)
{
	struct seccomp_notif call = {0};
	if (!notify_ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
		return;
	if (call.data.nr == SYS_execve || call.data.nr == SYS_execveat)
		*program = arguments_read(&call);
	int error = judge(calls, &call.data, program);
	struct seccomp_notif_resp answer = {
		.id = call.id,
		.error = -error,
		.flags = program->path && !error ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};
	notify_ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static bool answer_guest(struct calls *calls, int listener, struct program_call *program)
{
	AUTO_FREE char *bytes = mem_resize(NULL, GUEST_MAX_CLAIM_SIZE, 1);
	struct seccomp_data call;
	ssize_t size = read(listener, bytes, GUEST_MAX_CLAIM_SIZE);
	if (size <= 0)
		return false;
	int32_t error = arguments_decode(bytes, (size_t)size, &call, program)
	                        ? judge(calls, &call, program)
	                        : EPERM;
	return write(listener, &error, sizeof error) > 0;
}

bool calls_answer(struct calls *calls, int listener)
{
	AUTO(arguments_free) struct program_call program = {0};
	bool goes_on = true;
	if (calls->are_relayed)
		goes_on = answer_guest(calls, listener, &program);
	else
		answer_kernel(calls, listener, &program);
	if (program.path)
		programs_report(&calls->programs, &program);
	return goes_on;
}
