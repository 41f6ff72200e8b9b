#include "supervisor/recorder/denials.h"

#include "base/fd.h"
#include "base/units.h"

#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int denials_read_policy(struct denials *denials, int fd, struct error *err)
{
	struct buffer code = {0};
	int result = fd_read_all(fd, MIB, &code);
	denials->policy.length = code.length / sizeof *denials->policy.code;
	denials->policy.code = (struct sock_filter *)buffer_take(&code);
	return result < 0 ? error_system(err, "the recorder cannot read the seccomp filter") : 0;
}

static void name_once(struct denials *denials, const struct seccomp_data *call, int refusal)
{
	unsigned number = (unsigned)call->nr;
	bool *named =
		&denials->named[number < DENIALS_REMEMBERED ? number : DENIALS_REMEMBERED - 1];
	if (*named)
		return;
	*named = true;
	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call->nr);
	const char *code = strerrorname_np(refusal);
	AUTO_FREE char *line =
		mem_format("paddock: denied the system call %s (%u) with %s\n",
	                   name ? name : "unknown", number, code ? code : "an errno");
	fd_write_all(STDERR_FILENO, line, strlen(line));
}

void denials_answer(struct denials *denials, int listener)
{
	struct seccomp_notif call = {0};
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	int refusal = (int)(filter_verdict(&denials->policy, &call.data) & SECCOMP_RET_DATA);
	name_once(denials, &call.data, refusal);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){.id = call.id, .error = -refusal});
}
