#include "supervisor/advice/doctor.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/container/landlock.h"
#include "sandbox/container/start.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/cgroup/hierarchy.h"
#include "supervisor/advice/findings.h"
#include "supervisor/advice/trials.h"
#include "supervisor/run/slot.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APPARMOR_SETTING "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

static bool check_namespaces(cJSON *findings)
{
	struct error err;
	pid_t child = cgroup_fork(NULL, SANDBOX_NAMESPACES | CLONE_NEWUSER | CLONE_NEWCGROUP, NULL);
	if (child == 0)
		_exit(0);
	if (child < 0)
		userns_explain_failure(&err);
	else
		waitpid(child, NULL, 0);
	return findings_conclude(findings, "namespaces", child < 0 ? &err : NULL,
	                         "all seven can be made");
}

static bool check_filters(cJSON *findings)
{
	struct error err;
	error_fill(&err, ENOTSUP,
	           "the kernel has no seccomp notification; Paddock needs Linux 5.19 or later with "
	           "CONFIG_SECCOMP_FILTER");
	bool works = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0,
	                     &(uint32_t){SECCOMP_RET_USER_NOTIF}) == 0;
	findings_conclude(findings, "seccomp", works ? NULL : &err,
	                  "filters and notification are available");
	bool has_landlock = landlock_version() >= LANDLOCK_MIN_VERSION;
	findings_add(
		findings, "Landlock", has_landlock ? FINDING_OK : FINDING_WARNING,
		has_landlock
			? "it backs up the read-only mounts"
			: "it is off, so runs have one layer less; add landlock to the kernel's "
			  "lsm= option");
	return works;
}

static bool starts_with(const char *path, const char *start)
{
	AUTO_BUFFER struct buffer text = {0};
	return file_read(AT_FDCWD, path, KIB, &text) == 0 &&
	       text_starts_with(buffer_text(&text), start);
}

/* Paddock makes its own user namespace as root. Chromium makes its own without privilege. */
static const char *find_restriction(void)
{
	if (starts_with(APPARMOR_SETTING, "1") &&
	    !starts_with("/proc/self/attr/apparmor/current", "paddock "))
		return "AppArmor restricts user namespaces, which Chromium's own sandbox needs; "
		       "copy "
		       "share/paddock/apparmor/paddock to /etc/apparmor.d and load it with "
		       "apparmor_parser -r; never use --no-sandbox";
	if (starts_with("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "kernel.unprivileged_userns_clone is 0, and Chromium's own sandbox needs "
		       "user namespaces; set it to 1 with sysctl; never use --no-sandbox";
	return NULL;
}

static bool check_security_modules(cJSON *findings)
{
	const char *restriction = find_restriction();
	bool selinux = starts_with("/sys/fs/selinux/enforce", "1");
	findings_add(findings, "AppArmor and SELinux",
	             restriction ? FINDING_FAILED
	             : selinux   ? FINDING_WARNING
	                         : FINDING_OK,
	             restriction ? restriction
	             : selinux ? "SELinux is enforcing, which Paddock has not been tested with; if "
	                         "a trial "
	                         "fails, see `ausearch -m avc`"
	                       : "neither restricts user namespaces");
	return !restriction;
}

/* An error that names one controller is that one's alone. */
static void conclude_controllers(cJSON *findings, const struct error *err)
{
	bool named[CGROUP_TREES] = {0}, any = false;
	for (enum cgroup_tree tree = 0; err && tree <= CGROUP_PIDS; tree++) {
		AUTO_FREE char *words = mem_format("the %s c", hierarchy_names[tree]);
		any |= named[tree] = strstr(err->text, words);
	}
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS; tree++) {
		AUTO_FREE char *check = mem_format("%s controller", hierarchy_names[tree]);
		if (any && !named[tree])
			findings_add(findings, check, FINDING_WARNING,
			             "it was not tried, since another is missing");
		else
			findings_conclude(findings, check, err, "a limit was set and read back");
	}
}

static bool check_slot(cJSON *findings, const char *state_dir)
{
	struct error err, ignored;
	struct slot slot = {LEASE_NONE};
	const struct cgroup_limits limits = {.memory = 64 * MIB, .pids = 16, .cpus = 1};
	if (!findings_conclude(findings, "uid range", slot_take(&slot, &err) < 0 ? &err : NULL,
	                       "a block that nothing else has is free"))
		return false;
	bool works = slot_assign(&slot, &(struct slot_holder){state_dir, "doctor"}, &err) == 0 &&
	             cgroup_create(&slot.cgroup, &limits, &err) == 0;
	conclude_controllers(findings, works ? NULL : &err);
	slot_release(&slot, &ignored);
	return works;
}

int doctor_examine(cJSON **findings, struct error *err)
{
	char state_dir[] = RUNTIME_DIR "/doctor-XXXXXX";
	TRY(lease_prepare(err));
	if (!mkdtemp(state_dir) || setenv("PADDOCK_STATE_DIR", state_dir, true) < 0)
		return error_system(err, "cannot make a folder in " RUNTIME_DIR);
	*findings = cJSON_CreateArray();
	bool ready = check_namespaces(*findings);
	ready &= check_slot(*findings, state_dir);
	ready &= check_filters(*findings);
	bool unrestricted = check_security_modules(*findings);
	if (ready)
		trials_run(*findings, state_dir, unrestricted);
	file_remove_tree(AT_FDCWD, state_dir);
	return 0;
}
