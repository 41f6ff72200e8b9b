#include "supervisor/run/nssdb.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/profile/profile.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CERTUTIL "/usr/bin/certutil"

enum { TIMEOUT_MS = 60000 };

static const char script[] =
	"csplit -szf ca /run/ca.pem /BEGIN/ {*} && certutil -d sql:. -N --empty-password && "
	"for f in ca??*; do certutil -d sql:. -A -t C,, -n $f -i $f || exit; done";

/* No payload has run yet, so both places are as Paddock made them. */
static int copy_database(int from, int home, uid_t owner)
{
	static const char *const made[] = {".pki", ".pki/nssdb", ".pki/nssdb/cert9.db",
	                                   ".pki/nssdb/key4.db"};
	for (size_t i = 0; i < COUNT_OF(made); i++) {
		AUTO_BUFFER struct buffer data = {0};
		bool is_file = strstr(made[i], ".db");
		if (is_file)
			TRY(file_read(from, strrchr(made[i], '/') + 1, 16 * MIB, &data));
		TRY(is_file ? file_create(home, made[i], 0600, data.data, data.length)
		            : mkdirat(home, made[i], 0700));
		TRY(fchownat(home, made[i], owner, owner, AT_SYMLINK_NOFOLLOW));
	}
	return 0;
}

static bool has_headless_shell(const struct plan *plan)
{
	return plan->browser && (strstr(plan->browser, "headless") || plan->has_playwright_cache);
}

int nssdb_provide(struct run *run, const char *certificates, struct error *err)
{
	if (!*certificates || !has_headless_shell(&run->plan))
		return 0;
	if (access(CERTUTIL, X_OK) < 0) {
		list_add(&run->plan.notes, "Playwright's headless shell will not trust the run's "
		                           "certificates; install libnss3-tools");
		return 0;
	}
	AUTO_JSON cJSON *profile = NULL;
	AUTO(plan_free) struct plan plan = PLAN_NONE;
	AUTO_CHECK struct check check = CHECK_NONE;
	TRY(profile_load(PROFILE_DEFAULT, &profile, err));
	json_set(profile, "command",
	         cJSON_CreateStringArray((const char *[]){"sh", "-c", script}, 3));
	TRY(check_make_plan(run, profile, TIMEOUT_MS / 1000, &plan, err));
	root_add(&plan.root, ROOT_FILE, "/run/ca.pem", certificates);
	TRY(check_launch(run, &plan, &run->slot.cgroup.helpers, "/dev/null", &check, err));
	int status = check_finish(run, &check, clock_monotonic_ms() + TIMEOUT_MS, err);
	TRY(status);
	if (status)
		return error_set(err, EIO,
		                 "certutil cannot store the run's certificates for the browser");
	/* With no HOME, Chromium looks in /tmp. */
	for (enum scratch_place place = SCRATCH_HOME; place <= SCRATCH_TMP; place++)
		if (copy_database(plan.scratch[SCRATCH_HOME], run->plan.scratch[place],
		                  plan.root.owner) < 0)
			return error_system(err, "cannot put the browser's certificates in %s",
			                    scratch_path(place));
	return 0;
}
