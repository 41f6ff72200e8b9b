#include "supervisor/workload/playwright.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

/* Where npm, pnpm and pip put Playwright's list of builds, from a project's or a prefix's top. */
#define IN_NODE \
	"{,node_modules/,lib/node_modules/}{,playwright/node_modules/,.pnpm/playwright-core@*/" \
	"node_modules/}playwright-core"
#define IN_PYTHON "{,{,.venv/,venv/}lib/python3*/*-packages/}playwright/driver/package"
#define LISTS "{" IN_NODE "," IN_PYTHON "}/browsers.json"

/* A browser's name in that list, the start of its folder's, and its program on each architecture.
 * Older versions use the second on both. */
static const struct {
	const char *name, *folder, *programs[3];
} builds[] = {
	{"chromium",
         "chromium",
         {"chrome-linux64/chrome", "chrome-linux/chrome", "chrome-linux-arm64/chrome"}},
	{"chromium-headless-shell",
         "chromium_headless_shell",
         {"chrome-headless-shell-linux64/chrome-headless-shell", "chrome-linux/headless_shell",
          "chrome-headless-shell-linux-arm64/chrome-headless-shell"}},
};

static void link_build(struct plan *plan, const char *cache, const cJSON *entry)
{
	const char *revision = json_text(entry, "revision", "");
	for (size_t i = 0; i < COUNT_OF(builds); i++) {
		if (strcmp(json_text(entry, "name", ""), builds[i].name) != 0 ||
		    revision[strspn(revision, "0123456789")])
			continue;
		AUTO_FREE char *folder = mem_format("%s-%.16s", builds[i].folder, revision);
		AUTO_FREE char *cached = cache ? path_join(cache, folder) : NULL;
		if (cached && file_exists(AT_FDCWD, cached))
			continue;
		for (size_t at = 0; at < COUNT_OF(builds[i].programs); at++) {
			AUTO_FREE char *path = mem_format(PLAYWRIGHT_INSIDE "/%s/%s", folder,
			                                  builds[i].programs[at]);
			root_add(&plan->sandbox.root, ROOT_LINK, path, plan->browser);
		}
		plan_set_variable(plan, "PLAYWRIGHT_BROWSERS_PATH", PLAYWRIGHT_INSIDE);
	}
}

/* The file is somebody's project's, so it may be anything. */
static void link_listed(struct plan *plan, const char *cache, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *list = NULL;
	if (fd < 0 || fd_read_all(fd, 64 * KIB, &text) < 0 ||
	    json_parse(buffer_text(&text), &list, &(struct error){0}) < 0)
		return;
	JSON_EACH (entry, json_get(list, "browsers"))
		link_build(plan, cache, entry);
}

void playwright_link_browser(struct mounts *mounts, const char *cache)
{
	AUTO_LIST struct list lists =
		file_glob(mounts->tree ? mounts->tree : "", "usr{,/local}/" LISTS);
	AUTO_LIST struct list inside =
		mounts_glob(&mounts->plan->sandbox.root, LISTS, RESOLVE_BENEATH, &lists);
	for (size_t i = 0; i < lists.count; i++)
		link_listed(mounts->plan, cache, lists.items[i]);
}
