#include "supervisor/advice/doctor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/cgroup/hierarchy.h"
#include "sandbox/landlock.h"
#include "sandbox/userns.h"
#include "supervisor/errand.h"
#include "supervisor/run/slot.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APPARMOR_SETTING "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
#define BROWSER_TRIAL \
	"$PADDOCK_BROWSER --headless --allow-chrome-scheme-url --dump-dom chrome://sandbox " \
	"2>/dev/null | grep -q 'are adequately'"
#define LAUNCHER \
	"exec \"$0\" run -q --result \"$PADDOCK_STATE_DIR/trial\" -p $1 sh -c \"$2\" 2>/dev/null"
#define STUBBORN "trap '' TERM; setsid sleep 60 & echo; sleep 60"

enum { TRIAL_MS = 180000 };

static void note(cJSON *findings, const char *check, const char *status, const char *detail)
{
	cJSON *finding = cJSON_CreateObject();
	json_set_text(finding, "check", check);
	json_set_text(finding, "status", status);
	json_set_text(finding, "detail", detail);
	cJSON_AddItemToArray(findings, finding);
}

/* `err` is NULL if the check passed. Returns whether it did. */
static bool conclude(cJSON *findings, const char *check, const struct error *err,
                     const char *praise)
{
	note(findings, check, err ? DOCTOR_FAILED : "ok", err ? err->text : praise);
	return !err;
}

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
	return conclude(findings, "namespaces", child < 0 ? &err : NULL, "all seven can be made");
}

static bool check_filters(cJSON *findings)
{
	struct error err;
	error_fill(&err, ENOTSUP,
	           "the kernel has no seccomp notification; Paddock needs Linux 5.19 or later with "
	           "CONFIG_SECCOMP_FILTER");
	bool works = syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0,
	                     &(uint32_t){SECCOMP_RET_USER_NOTIF}) == 0;
	conclude(findings, "seccomp", works ? NULL : &err,
	         "filters and notification are available");
	bool has_landlock = landlock_version() >= LANDLOCK_LEAST_VERSION;
	note(findings, "Landlock", has_landlock ? "ok" : "warning",
	     has_landlock ? "it backs up the read-only mounts"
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
	note(findings, "AppArmor and SELinux",
	     restriction ? DOCTOR_FAILED
	     : selinux   ? "warning"
	                 : "ok",
	     restriction ? restriction
	     : selinux ? "SELinux is enforcing, which Paddock has not been tested with; if a trial "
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
			note(findings, check, "warning",
			     "it was not tried, since another is missing");
		else
			conclude(findings, check, err, "a limit was set and read back");
	}
}

static bool check_slot(cJSON *findings, const char *state_dir)
{
	struct error err, ignored;
	struct slot slot = {LEASE_NONE};
	const struct cgroup_limits limits = {.memory = 64 * MIB, .pids = 16, .cpus = 1};
	if (!conclude(findings, "uid range", slot_take(&slot, &err) < 0 ? &err : NULL,
	              "a block that nothing else has is free"))
		return false;
	bool works = slot_assign(&slot, &(struct slot_holder){state_dir, "doctor"}, &err) == 0 &&
	             cgroup_create(&slot.cgroup, &limits, &err) == 0;
	conclude_controllers(findings, works ? NULL : &err);
	slot_release(&slot, &ignored);
	return works;
}

/* Its messages would repeat what its result says. */
static int start_trial(const char *profile, const char *script, struct child *child,
                       struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	const char *words[] = {"sh", "-c", LAUNCHER, self ? self : "paddock", profile, script};
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_text(settings, "user", "root");
	json_set(settings, "command", cJSON_CreateStringArray(words, COUNT_OF(words)));
	return errand_start(settings, "", child, err);
}

/* Fails unless the run ended with `exit_code`. `otherwise` explains another status of the payload.
 */
static int finish_trial(struct child *child, const char *state_dir, uint64_t exit_code,
                        const char *otherwise, struct error *err)
{
	AUTO_JSON cJSON *result = NULL;
	AUTO_FREE char *path = mem_format("%s/trial", state_dir);
	fd_wait(child->pidfd, POLLIN, TRIAL_MS);
	errand_finish(child);
	TRY(json_read(AT_FDCWD, path, &result, err));
	unlink(path);
	if (json_count(result, "exit_code") == exit_code)
		return 0;
	return error_invalid(err, "%s",
	                     strcmp(json_text(result, "reason", ""), "exited") == 0
	                             ? otherwise
	                             : json_text(result, "detail", ""));
}

static void check_browser(cJSON *findings, const char *state_dir)
{
	struct error err;
	struct child child = CHILD_NONE;
	bool works = start_trial("browser", BROWSER_TRIAL, &child, &err) == 0 &&
	             finish_trial(&child, state_dir, 0,
	                          "it did not report itself adequately sandboxed; see why with "
	                          "`paddock run -p browser --explain -- sh -c '$PADDOCK_BROWSER "
	                          "--headless --dump-dom about:blank'`",
	                          &err) == 0;
	conclude(findings, "Chromium's sandbox", works ? NULL : &err,
	         "it reports itself adequately sandboxed");
}

static bool drill(cJSON *findings, const char *state_dir)
{
	struct error err;
	struct child child = CHILD_NONE;
	if (start_trial("code", STUBBORN, &child, &err) < 0)
		return conclude(findings, "kill switch", &err, NULL);
	fd_wait(child.channel, POLLIN, TRIAL_MS);
	uint64_t start = clock_monotonic_ms();
	kill(child.pid, SIGQUIT);
	bool works = finish_trial(&child, state_dir, 128 + SIGQUIT,
	                          "a shell does not run in the sandbox", &err) == 0;
	AUTO_FREE char *praise = mem_format("a run that ignores TERM was gone in %s",
	                                    units_time_text(clock_monotonic_ms() - start).text);
	return conclude(findings, "kill switch", works ? NULL : &err, praise);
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
	if (ready && drill(*findings, state_dir) && unrestricted)
		check_browser(*findings, state_dir);
	file_remove_tree(AT_FDCWD, state_dir);
	return 0;
}
