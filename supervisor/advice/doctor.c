#include "supervisor/advice/doctor.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/advice/findings.h"
#include "supervisor/advice/trials.h"
#include "supervisor/caller/mode.h"
#include "supervisor/control/slot.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APPARMOR_SETTING "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

static bool check_namespaces(cJSON *findings, struct client *monitor, bool *has_landlock)
{
	struct error err;
	AUTO_PACK struct pack reply = {0};
	int code = client_ask(monitor, MONITOR_PROBE, (struct monitor_request){0}, &reply, &err);
	if (!code) {
		pack_flag(&reply, has_landlock);
		code = pack_outcome(&reply, &err);
	}
	return findings_conclude(findings, "namespaces", code ? &err : NULL,
	                         "all seven can be made");
}

static bool check_filters(cJSON *findings, bool has_landlock)
{
	struct error err;
	error_fill(&err, ENOTSUP,
	           "the kernel has no seccomp notification; Paddock needs Linux 5.19 or later with "
	           "CONFIG_SECCOMP_FILTER");
	bool works = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0,
	                     &(uint32_t){SECCOMP_RET_USER_NOTIF}) == 0;
	findings_conclude(findings, "seccomp", works ? NULL : &err,
	                  "filters and notification are available");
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
	    !starts_with("/proc/self/attr/apparmor/current", "paddock"))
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
	static const char *const controllers[] = {"memory", "cpu", "pids"};
	bool named[COUNT_OF(controllers)] = {0}, any = false;
	for (size_t i = 0; err && i < COUNT_OF(controllers); i++) {
		AUTO_FREE char *words = mem_format("the %s c", controllers[i]);
		named[i] = strstr(err->text, words);
		any |= named[i];
	}
	for (size_t i = 0; i < COUNT_OF(controllers); i++) {
		AUTO_FREE char *check = mem_format("%s controller", controllers[i]);
		if (any && !named[i])
			findings_add(findings, check, FINDING_WARNING,
			             "it was not tried, since another is missing");
		else
			findings_conclude(findings, check, err, "a limit was set and read back");
	}
}

static bool check_slot(cJSON *findings, struct client **monitor,
                       const struct doctor_options *options)
{
	struct error err, ignored;
	struct slot slot = {LEASE_NONE};
	const struct resource_limits limits = {.memory = 64 * MIB, .pids = 16, .cpus = 1};
	AUTO_CLOSE int oom_events = -1;
	if (!findings_conclude(findings, "uid range", slot_take(&slot, &err) < 0 ? &err : NULL,
	                       "a block that nothing else has is free"))
		return false;
	struct slot_holder holder = {.state_dir = options->state_dir,
	                             .name = "doctor",
	                             .cgroup_parent = options->cgroup_parent};
	bool works = slot_assign(&slot, *monitor, &holder, &err) == 0 &&
	             client_make_cgroups(*monitor, limits, &oom_events, &err) == 0;
	conclude_controllers(findings, works ? NULL : &err);
	client_ask(*monitor, MONITOR_RELEASE, (struct monitor_request){0}, NULL, &ignored);
	client_stop(monitor);
	slot_release(&slot, &ignored);
	return works;
}

int doctor_examine(const struct doctor_options *given, cJSON **findings, struct error *err)
{
	struct doctor_options options = *given;
	*findings = cJSON_CreateArray();
	if (!findings_conclude(*findings, "mode", mode_check(err) < 0 ? err : NULL, mode_name()))
		return 0;
	const char *runtime_dir = host_current()->runtime_dir;
	AUTO_FREE char *state_dir = mem_format("%s/doctor-XXXXXX", runtime_dir);
	AUTO_CLIENT struct client *monitor = NULL;
	TRY(lease_prepare(err));
	TRY(client_start(&monitor, err));
	if (!mkdtemp(state_dir) || setenv("PADDOCK_STATE_DIR", state_dir, true) < 0)
		return error_system(err, "cannot make a folder in %s", runtime_dir);
	options.state_dir = state_dir;
	bool has_landlock = false;
	bool ready = check_namespaces(*findings, monitor, &has_landlock);
	ready &= check_slot(*findings, &monitor, &options);
	ready &= check_filters(*findings, has_landlock);
	bool unrestricted = check_security_modules(*findings);
	if (ready)
		trials_run(*findings, &options, unrestricted);
	file_remove_tree(AT_FDCWD, state_dir);
	return 0;
}
