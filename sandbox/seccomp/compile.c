#include "sandbox/seccomp/compile.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "sandbox/seccomp/fixed.h"
#include "sandbox/seccomp/policy.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ARG(index) (1U << (index))

/* Arguments of which the kernel reads only the low 32 bits, for the calls that policies test. */
static const struct {
	int syscall;
	unsigned arguments;
} int_arguments[] = {
	{SCMP_SYS(accept4), ARG(0) | ARG(3)},
	{SCMP_SYS(arch_prctl), ARG(0)},
	{SCMP_SYS(chmod), ARG(1)},
	{SCMP_SYS(clone), ARG(0)},
	{SCMP_SYS(fchmod), ARG(0) | ARG(1)},
	{SCMP_SYS(fchmodat), ARG(0) | ARG(2)},
	{SCMP_SYS(fcntl), ARG(0) | ARG(1)},
	{SCMP_SYS(futex), ARG(1)},
	{SCMP_SYS(getsockopt), ARG(0) | ARG(1) | ARG(2)},
	{SCMP_SYS(ioctl), ARG(0) | ARG(1)},
	{SCMP_SYS(kill), ARG(0) | ARG(1)},
	{SCMP_SYS(madvise), ARG(2)},
	{SCMP_SYS(mknod), ARG(1)},
	{SCMP_SYS(mknodat), ARG(0) | ARG(2)},
	{SCMP_SYS(open), ARG(1) | ARG(2)},
	{SCMP_SYS(openat), ARG(0) | ARG(2) | ARG(3)},
	{SCMP_SYS(personality), ARG(0)},
	{SCMP_SYS(prctl), ARG(0)},
	{SCMP_SYS(prlimit64), ARG(0) | ARG(1)},
	{SCMP_SYS(read), ARG(0)},
	{SCMP_SYS(seccomp), ARG(0) | ARG(1)},
	{SCMP_SYS(setns), ARG(0) | ARG(1)},
	{SCMP_SYS(setsockopt), ARG(0) | ARG(1) | ARG(2)},
	{SCMP_SYS(socket), ARG(0) | ARG(1) | ARG(2)},
	{SCMP_SYS(socketpair), ARG(0) | ARG(1) | ARG(2)},
	{SCMP_SYS(tgkill), ARG(0) | ARG(1) | ARG(2)},
	{SCMP_SYS(write), ARG(0)},
};

/* The system calls that Paddock makes between loading the filter and starting the payload. */
static const char *const needed_calls[] = {"execve", "read", "sendmsg"};

struct stages {
	scmp_filter_ctx refusing;
	scmp_filter_ctx allowing;
};

static void release_stages(struct stages *stages)
{
	seccomp_release(stages->refusing);
	seccomp_release(stages->allowing);
}

static bool is_int(int syscall, unsigned argument)
{
	for (size_t i = 0; i < COUNT_OF(int_arguments); i++)
		if (int_arguments[i].syscall == syscall)
			return int_arguments[i].arguments & ARG(argument);
	return false;
}

/* Of two rules for the same case within one stage, the first stays. */
static int add(scmp_filter_ctx stage, const struct policy_rule *rule)
{
	int result = seccomp_rule_add_array(stage, rule->action, rule->syscall,
	                                    rule->condition_count, rule->conditions);
	return result == -EEXIST ? 0 : result;
}

/* Makes a condition on an `int` argument safe. Equality can be tested on the low 32 bits alone.
 * Other comparisons cannot, so a call that sets any high bit is refused. */
static int narrow_to_32_bits(struct stages *stages, int syscall, struct scmp_arg_cmp *condition)
{
	if (condition->op == SCMP_CMP_EQ) {
		condition->op = SCMP_CMP_MASKED_EQ;
		condition->datum_b = condition->datum_a;
		condition->datum_a = UINT32_MAX;
	}
	if (condition->op == SCMP_CMP_MASKED_EQ) {
		condition->datum_a &= UINT32_MAX;
		condition->datum_b &= UINT32_MAX;
		return 0;
	}
	struct policy_rule guard = {
		.syscall = syscall,
		.action = SCMP_ACT_ERRNO(EPERM),
		.condition_count = 1,
		.conditions = {{.arg = condition->arg, .op = SCMP_CMP_GT, .datum_a = UINT32_MAX}}};
	return add(stages->refusing, &guard);
}

static int add_rule(struct stages *stages, struct policy_rule rule, uint32_t default_action)
{
	for (unsigned i = 0; i < rule.condition_count; i++)
		if (is_int(rule.syscall, rule.conditions[i].arg))
			TRY(narrow_to_32_bits(stages, rule.syscall, &rule.conditions[i]));
	if (!filter_allows(rule.action))
		return add(stages->refusing, &rule);
	return rule.action == default_action ? 0 : add(stages->allowing, &rule);
}

static int append_stage(struct filter *filter, scmp_filter_ctx stage)
{
	AUTO_BUFFER struct buffer code = {0};
	AUTO_CLOSE int fd = fd_from_memory("", 0);
	TRY(fd);
	/* If an allocation fails, libseccomp may leave out a rule and still report success. */
	errno = 0;
	TRY(seccomp_export_bpf(stage, fd));
	if (errno == ENOMEM)
		return -ENOMEM;
	if (lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	TRY(fd_read_all(fd, MIB, &code));
	filter_append(filter, (const void *)code.data, code.length / sizeof *filter->code);
	return 0;
}

/* Marks the calls that a policy knows: those it names if it denies by default, and otherwise all
 * that libseccomp knows. Other recent calls get ENOSYS. */
static void mark_known(const struct policy *policy, bool known[FIXED_SYSCALL_END])
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->rules[i].syscall < FIXED_SYSCALL_END)
			known[policy->rules[i].syscall] = true;
	if (!filter_allows(policy->default_action))
		return;
	for (int number = FIXED_FIRST_RECENT; number < FIXED_SYSCALL_END; number++) {
		errno = 0;
		AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
		if (errno == ENOMEM)
			mem_check(name);
		known[number] = name != NULL;
	}
}

static int build(const struct policy *policy, struct filter *filter)
{
	AUTO(release_stages)
	struct stages stages = {mem_check(seccomp_init(FILTER_UNDECIDED)),
	                        mem_check(seccomp_init(policy->default_action))};
	/* A binary search, which the kernel also loads four times as fast as a list. */
	TRY(seccomp_attr_set(stages.allowing, SCMP_FLTATR_CTL_OPTIMIZE, 2));
	for (size_t i = 0; i < policy->count; i++)
		TRY(add_rule(&stages, policy->rules[i], policy->default_action));
	bool known[FIXED_SYSCALL_END] = {0};
	mark_known(policy, known);
	fixed_append(filter, known);
	TRY(append_stage(filter, stages.refusing));
	return append_stage(filter, stages.allowing);
}

int compile_policy(const char *text, struct filter *filter, struct error *err)
{
	struct utsname system;
	AUTO_POLICY struct policy policy = {0};
	AUTO_FILTER struct filter built = {0};
	uname(&system);
	TRY(policy_parse(text, system.release, &policy, err));
	errno = -build(&policy, &built);
	if (errno)
		return error_system(err, "libseccomp cannot compile it");
	if (built.length > BPF_MAXINSNS)
		return error_invalid(err,
		                     "it compiles to %zu instructions, and the kernel takes %d",
		                     built.length, BPF_MAXINSNS);
	for (size_t i = 0; i < COUNT_OF(needed_calls); i++) {
		int syscall = seccomp_syscall_resolve_name(needed_calls[i]);
		if (!filter_allows(filter_verdict_on(&built, syscall)))
			return error_invalid(err, "it must allow %s, or no command can start",
			                     needed_calls[i]);
	}
	*filter = built;
	built.code = NULL;
	return 0;
}

int compile_policy_file(const char *path, struct filter *filter, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (file_read_text(path, MIB, &text, err) < 0)
		return error_context(err, "seccomp policy");
	if (compile_policy(buffer_text(&text), filter, err) < 0)
		return error_context(err, "seccomp policy %s", path);
	return 0;
}
