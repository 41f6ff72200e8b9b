#include "sandbox/host/cgroup/hierarchy.h"
#include "sandbox/host/lease.h"
#include "sandbox/root.h"
#include "sandbox/seccomp/compile.h"
#include "tests/unit/unit.h"

#include <seccomp.h>

TEST(cgroup_trees_are_found_in_a_container)
{
	AUTO_HIERARCHIES struct hierarchies found =
		hierarchy_parse("4:cpu,cpuacct:/box/job\n3:memory:/other\n0::/box\n",
	                        "1 0 0:1 /box /cg/c\\040pu rw - cgroup cgroup rw,cpu,cpuacct\n"
	                        "2 0 0:2 /box /cg/memory rw shared:1 - cgroup cgroup rw,memory\n"
	                        "3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n");
	assert_string_equal(found.tree[CGROUP_CPU].own, "/cg/c pu/job");
	assert_string_equal(found.tree[CGROUP_UNIFIED].own, "/cg/unified/box");
	assert_null(found.tree[CGROUP_MEMORY].own);
	assert_null(found.tree[CGROUP_PIDS].own);
}

TEST(a_block_with_one_foreign_id_is_not_leased)
{
	struct lease_range range = {.first = 1000};
	lease_exclude_accounts(&range, "a:x:1009:5::/:\nbroken\n");
	lease_exclude_subordinates(&range, "b:1031:2\r\n");
	const bool expected[] = {false, true, false, true, true, false};
	assert_memory_equal(range.taken, expected, sizeof expected);
}

TEST(a_step_is_held_by_the_nearest_mount)
{
	AUTO(root_free) struct root root = {0};
	root_add(&root, ROOT_OVERLAY, "/a/b", NULL);
	root_add(&root, ROOT_LINK, "/bin", "usr/bin");
	root_add(&root, ROOT_BIND, "/a", "/x");
	root_add(&root, ROOT_OVERLAY, "/a", NULL);
	assert_int_equal(root.count, 3);
	assert_string_equal(root_holder(&root, "/a/b/c")->target, "/a/b");
	assert_string_equal(root_holder(&root, "/a/b")->target, "/a");
	assert_null(root_holder(&root, "/a-b"));
	assert_made(root_resolve(&root, "/bin/sh"), "/usr/bin/sh");
}

static uint32_t verdict(const char *rules, struct seccomp_data call)
{
	struct error err;
	AUTO_FILTER struct filter filter = {0};
	AUTO_FREE char *text =
		mem_format("{\"defaultAction\":\"SCMP_ACT_ERRNO\",\"syscalls\":[{\"action\":\"SCMP_"
	                   "ACT_ALLOW\","
	                   "\"names\":[\"execve\",\"read\",\"sendmsg\",\"a_future_call\"]},%s]}",
	                   rules);
	assert_int_equal(compile_policy(text, &filter, &err), 0);
	call.arch = call.arch ? call.arch : seccomp_arch_native();
	return filter_verdict(&filter, &call);
}

#define ALLOW(name, more) "{\"action\":\"SCMP_ACT_ALLOW\",\"names\":[\"" name "\"]" more "}"
#define CALL(name, ...) ((struct seccomp_data){.nr = SCMP_SYS(name), .args = {__VA_ARGS__}})
#define REFUSED (SECCOMP_RET_ERRNO | EPERM)

TEST(a_policy_sees_only_the_chroot_capability)
{
	assert_int_equal(verdict(ALLOW("chroot", ",\"includes\":{\"caps\":[\"CAP_SYS_CHROOT\"]}"),
	                         CALL(chroot, 0)),
	                 SECCOMP_RET_ALLOW);
	assert_int_equal(verdict(ALLOW("setns", ",\"includes\":{\"caps\":[\"CAP_SYS_ADMIN\"]}"),
	                         CALL(setns, 0)),
	                 REFUSED);
}

TEST(high_bits_do_not_get_around_a_rule)
{
	const char *rule =
		ALLOW("ioctl", "") ",{\"action\":\"SCMP_ACT_ERRNO\",\"names\":[\"ioctl\"],"
				   "\"args\":[{\"index\":1,\"op\":\"SCMP_CMP_EQ\",\"value\":7}]}";
	assert_int_equal(verdict(rule, CALL(ioctl, 0, 8)), SECCOMP_RET_ALLOW);
	assert_int_equal(verdict(rule, CALL(ioctl, 0, 7)), REFUSED);
	assert_int_equal(verdict(rule, CALL(ioctl, 0, UINT64_C(0x100000007))), REFUSED);
}

TEST(other_abis_are_refused)
{
	struct seccomp_data call = CALL(getpid, 0);
	assert_int_equal(verdict(ALLOW("getpid", ""), call), SECCOMP_RET_ALLOW);
	call.nr |= 1 << 30;
	assert_int_equal(verdict(ALLOW("getpid", ""), call), SECCOMP_RET_ERRNO | ENOSYS);
	call.arch = SCMP_ARCH_X86;
	assert_int_equal(verdict(ALLOW("getpid", ""), call), SECCOMP_RET_KILL_PROCESS);
}

RUN_TESTS(CASE(cgroup_trees_are_found_in_a_container),
          CASE(a_block_with_one_foreign_id_is_not_leased),
          CASE(a_step_is_held_by_the_nearest_mount), CASE(a_policy_sees_only_the_chroot_capability),
          CASE(high_bits_do_not_get_around_a_rule), CASE(other_abis_are_refused))
