#include "supervisor/run/nssdb.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/run/task.h"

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
static int copy_database(int from, int home)
{
	struct stat top;
	TRY(fstat(home, &top));
	static const char *const made[] = {".pki", ".pki/nssdb", ".pki/nssdb/cert9.db",
	                                   ".pki/nssdb/key4.db"};
	for (size_t i = 0; i < COUNT_OF(made); i++) {
		AUTO_BUFFER struct buffer data = {0};
		bool is_file = strstr(made[i], ".db");
		if (is_file)
			TRY(file_read(from, strrchr(made[i], '/') + 1, 16 * MIB, &data));
		TRY(is_file ? file_create(home, made[i], 0600, data.data, data.length)
		            : mkdirat(home, made[i], 0700));
		TRY(fchownat(home, made[i], top.st_uid, top.st_gid, AT_SYMLINK_NOFOLLOW));
	}
	return 0;
}

static bool has_headless_shell(const struct plan *plan)
{
	return plan->browser && (strstr(plan->browser, "headless") || plan->has_playwright_cache);
}

/* Returns the folder that has the database. */
static int make_database(const struct run_context *context, const char *certificates,
                         struct error *err)
{
	AUTO_PLAN struct plan plan = {0};
	AUTO_TASK struct task task = TASK_NONE(context);
	AUTO_LIST struct list command = list_of("sh", "-c", script, NULL);
	TRY(task_plan_default(context, TIMEOUT_MS / 1000, &plan, err));
	root_add(&plan.sandbox.root, ROOT_FILE, "/run/ca.pem", certificates);
	TRY(task_create_from(&task, &plan, err));
	int places[] = SCRATCH_PLACES_NONE;
	TRY(task.sandbox->ops->open_places(task.sandbox, places, err));
	AUTO_CLOSE int home = fd_take(&places[SCRATCH_HOME]);
	for (size_t i = 0; i < COUNT_OF(places); i++)
		fd_close(&places[i]);
	TRY(task_start(&task, &command, "/dev/null", err));
	int status = task_finish(&task, clock_monotonic_ms() + TIMEOUT_MS, err);
	TRY(status);
	if (status)
		return error_set(err, EIO,
		                 "certutil cannot store the run's certificates for the browser");
	return fd_take(&home);
}

int nssdb_provide(const struct run_context *context, const char *certificates,
                  const int places[SCRATCH_PLACES], struct error *err)
{
	if (!*certificates || !has_headless_shell(context->plan))
		return 0;
	if (access(CERTUTIL, X_OK) < 0) {
		sink_note(context->sink, "Playwright's headless shell will not trust the run's "
		                         "certificates; install libnss3-tools");
		return 0;
	}
	AUTO_CLOSE int database = make_database(context, certificates, err);
	TRY(database);
	/* With no HOME, Chromium looks in /tmp. */
	for (enum scratch_place place = SCRATCH_HOME; place <= SCRATCH_TMP; place++)
		if (copy_database(database, places[place]) < 0)
			return error_system(err, "cannot put the browser's certificates in %s",
			                    scratch_path(place));
	return 0;
}
