#include "helpers/common/confine.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/units.h"

#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct permit common_permits[] = {
	PERMIT(read),          PERMIT(write),
	PERMIT(close),         PERMIT(poll),
	PERMIT(ppoll),         PERMIT(sendmsg),
	PERMIT(recvmsg),       PERMIT(brk),
	PERMIT(mmap),          PERMIT(munmap),
	PERMIT(mremap),        PERMIT(mprotect),
	PERMIT(madvise),       PERMIT(futex),
	PERMIT(rseq),          PERMIT(set_robust_list),
	PERMIT(rt_sigaction),  PERMIT(rt_sigprocmask),
	PERMIT(rt_sigreturn),  PERMIT(restart_syscall),
	PERMIT(clock_gettime), PERMIT(clock_nanosleep),
	PERMIT(getrandom),     PERMIT(exit),
	PERMIT(exit_group),    PERMIT(getpid),
	PERMIT(gettid),
#ifdef __SANITIZE_ADDRESS__
	PERMIT(sigaltstack),   PERMIT(sched_getaffinity),
	PERMIT(sched_yield),
#endif
};

int confine_read_json(int file, cJSON **value, struct error *err)
{
	AUTO_CLOSE int fd = file;
	AUTO_BUFFER struct buffer text = {0};
	if (fd_read_all(fd, 64 * MIB, &text) < 0)
		return error_system(err, "a helper cannot read its settings");
	return json_parse(buffer_text(&text), value, err);
}

int confine_read_settings(cJSON **settings, struct error *err)
{
	json_setup();
	return confine_read_json(HELPER_SETTINGS, settings, err);
}

static int add_permits(scmp_filter_ctx filter, const struct permit *permits, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct permit *permit = &permits[i];
		struct scmp_arg_cmp condition = {permit->argument, SCMP_CMP_MASKED_EQ, UINT32_MAX,
		                                 permit->value};
		TRY(seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permit->syscall,
		                           permit->conditional, &condition));
	}
	return 0;
}

static int add_helper_rules(scmp_filter_ctx filter, const struct permit *permits, size_t count)
{
	/* abort() signals its own process. If that is refused, it ends in a segmentation fault. */
	const struct permit own_signals = PERMIT_IF(tgkill, 0, (uint32_t)getpid());
	TRY(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
	TRY(add_permits(filter, common_permits, COUNT_OF(common_permits)));
	TRY(add_permits(filter, &own_signals, 1));
	TRY(add_permits(filter, permits, count));
	return seccomp_rule_add(
		filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
		SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD | CLONE_NEWUSER, CLONE_THREAD));
}

/* Loads and releases `filter`. `added` is the result of adding its rules. */
static int load_filter(scmp_filter_ctx filter, int added, struct error *err)
{
	/* If an allocation fails, libseccomp may load a wrong filter and still report success. */
	errno = 0;
	int result = added < 0 ? added : seccomp_load(filter);
	if (result == 0 && errno == ENOMEM)
		result = -ENOMEM;
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_system(err, "cannot load a helper's seccomp filter") : 0;
}

int confine_refuse_io_uring(struct error *err)
{
	scmp_filter_ctx filter = mem_check(seccomp_init(SCMP_ACT_ALLOW));
	int added = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0);
	return load_filter(filter, added, err);
}

int confine_calls(const struct permit *permits, size_t count, struct error *err)
{
	/* ENOSYS lets the C library fall back, as from clone3 to clone. */
	scmp_filter_ctx filter = mem_check(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
	return load_filter(filter, add_helper_rules(filter, permits, count), err);
}

/* Whether uid 0 is an ordinary user here. The top of /proc always belongs to the machine's root. */
static bool is_rootless(void)
{
	struct stat top;
	return stat("/proc", &top) == 0 && top.st_uid != 0;
}

int confine_self(char **argv, const struct permit *permits, size_t count, cJSON **settings,
                 struct error *err)
{
	if (!argv[0] || !argv[1] || !argv[2])
		return error_invalid(err, "a helper lacks its arguments");
	uid_t id = (uid_t)strtoul(argv[1], NULL, 10);
	if (!id && !is_rootless())
		return error_invalid(err, "a helper may not stay root");
	/* The C library opens the time zone file on first use, which the filter would refuse. */
	clock_timestamp();
	if (chroot(argv[2]) < 0 || chdir("/") < 0)
		return error_system(err, "cannot enter %s", argv[2]);
	TRY(credentials_drop_as_child(id, err));
	/* The supervisor may have died before the parent-death signal was armed. */
	if (fd_wait(HELPER_CHANNEL, 0, 0) == 0)
		return error_set(err, EPIPE, "the supervisor is gone");
	TRY(confine_calls(permits, count, err));
	return confine_read_settings(settings, err);
}
