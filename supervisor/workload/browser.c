#include "supervisor/workload/browser.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/relay.h"
#include "supervisor/caller/caller.h"
#include "supervisor/plan/image.h"
#include "supervisor/plan/system.h"
#include "supervisor/workload/playwright.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHROME_DIR "/opt/google/chrome"
#define WAYS_TO_GET_ONE \
	"install Debian's chromium or Google Chrome, run `npx playwright install chromium`, or " \
	"name " \
	"one with --browser"

static const char *const installed[] = {"/usr/bin/chromium", "/usr/bin/chromium-browser",
                                        CHROME_DIR "/chrome"};

/* Where the images of Selenium and chromedp have theirs, besides those. */
static const char *const installed_in_images[] = {"/usr/bin/google-chrome",
                                                  "/headless-shell/headless-shell"};

/* In Playwright's folder, the full browser before the headless shell; and in Puppeteer's. */
static const char *const cached[] = {"chromium-*/chrome-linux*/chrome",
                                     "chromium_headless_shell-*/*/*headless?shell",
                                     "chrome/linux-*/chrome-linux*/chrome"};

/* Ubuntu's package is a short script that starts the snap, or a link to the snap's launcher. */
static bool is_snap(const struct layers *system, const char *path)
{
	char head[8192] = "";
	struct layered folder, found;
	AUTO_FREE char *parent = path_parent(path);
	if (path_within(path, "/snap"))
		return true;
	if (layers_find(system, parent, &folder) < 0 ||
	    layers_child(system, &folder, path_name(path), &found) < 0)
		return false;
	AUTO_FREE char *link = layers_read_link(system, &found);
	if (link && (strstr(link, "/snap/") || text_ends_with(link, "/snap")))
		return true;
	bool is_file = layers_find(system, path, &found) == 0 && S_ISREG(found.status.st_mode);
	AUTO_CLOSE int fd = is_file ? layers_open(system, &found, O_RDONLY) : -1;
	return fd >= 0 && read(fd, head, sizeof head - 1) > 0 && text_starts_with(head, "#!") &&
	       strstr(head, "/snap/bin/");
}

static int refuse_snap(const char *path, struct error *err)
{
	return error_set(err, ENOTSUP,
	                 "%s is a stub that starts Chromium as a snap, which cannot run in a "
	                 "sandbox; " WAYS_TO_GET_ONE,
	                 path);
}

static int add_chosen(struct mounts *mounts, const char *chosen, struct error *err)
{
	AUTO_LAYERS struct layers host = {0};
	if (layers_add(&host, AT_FDCWD, "/") == 0 && is_snap(&host, chosen))
		return refuse_snap(chosen, err);
	AUTO_FREE char *real = realpath(chosen, NULL);
	struct stat status;
	if (!real || stat(real, &status) < 0 || access(real, X_OK) < 0)
		return error_system(err, "cannot use %s as the browser", chosen);
	if (!S_ISREG(status.st_mode))
		return error_invalid(err, "%s is not a program; name the browser's executable",
		                     chosen);
	AUTO_FREE char *folder = path_parent(real);
	if (!system_shows(&mounts->plan->sandbox.root, real))
		TRY(mounts_add(mounts, folder, NULL, err));
	mounts->plan->browser = mem_take(&real);
	return 0;
}

static char *find_playwright_cache(void)
{
	const char *named = getenv("PLAYWRIGHT_BROWSERS_PATH");
	AUTO_FREE char *home = caller_home();
	AUTO_FREE char *cache = named && named[0] == '/' ? mem_strdup(named)
	                                                 : path_join(home, ".cache/ms-playwright");
	return file_exists(AT_FDCWD, cache) ? mem_take(&cache) : NULL;
}

/* The path of the newest revision in the folder `cache` of `system`, or NULL. */
static char *find_cached(const struct layers *system, const char *cache)
{
	for (size_t i = 0; i < COUNT_OF(cached); i++) {
		AUTO_FREE char *pattern = path_join(cache, cached[i]);
		AUTO_LIST struct list found = layers_glob(system, pattern);
		if (!found.count)
			continue;
		const char *newest = found.items[0];
		for (size_t at = 1; at < found.count; at++)
			if (strverscmp(found.items[at], newest) > 0)
				newest = found.items[at];
		return mem_strdup(newest);
	}
	return NULL;
}

static int find_installed(struct plan *plan, const char *const *paths, size_t count,
                          struct error *err)
{
	const char *stub = NULL;
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *real = layers_real_path(plan->system, paths[i]);
		if (is_snap(plan->system, paths[i])) {
			stub = paths[i];
		} else if (real) {
			plan->browser = mem_strdup(paths[i]);
			return 0;
		}
	}
	return stub ? refuse_snap(stub, err)
	            : error_set(err, ENOENT, BROWSER_NOT_FOUND "; " WAYS_TO_GET_ONE);
}

/* Left to themselves, as under Selenium, browsers save to ~/Downloads. */
static void link_downloads(struct plan *plan)
{
	struct root *root = &plan->sandbox.root;
	AUTO_FREE char *path = path_join(plan->home, "Downloads");
	AUTO_FREE char *in_image = plan->image ? layers_real_path(plan->system, path) : NULL;
	for (size_t i = 0; i < root->count; i++)
		if (path_within(root->steps[i].target, path))
			return;
	if (!in_image)
		root_add(root, ROOT_LINK, path, ROOT_DOWNLOADS);
}

/* A script may ask Playwright for Chrome or for its own build, so both show if they exist. */
static int add_from_host(struct mounts *mounts, const char *chosen, struct error *err)
{
	struct plan *plan = mounts->plan;
	AUTO_FREE char *folder = find_playwright_cache();
	AUTO_LAYERS struct layers cache = {0};
	if (folder) {
		TRY(mounts_add(mounts, folder, PLAYWRIGHT_INSIDE, err));
		plan_set_variable(plan, "PLAYWRIGHT_BROWSERS_PATH", PLAYWRIGHT_INSIDE);
		plan->has_playwright_cache = true;
		if (layers_add(&cache, AT_FDCWD, folder) < 0)
			return error_system(err, "cannot open %s", folder);
	}
	if (!mounts->tree && file_exists(AT_FDCWD, CHROME_DIR))
		TRY(mounts_add(mounts, CHROME_DIR, NULL, err));
	int result = chosen ? add_chosen(mounts, chosen, err)
	                    : find_installed(plan, installed, COUNT_OF(installed), err);
	AUTO_FREE char *newest = result < 0 && !chosen && folder ? find_cached(&cache, "/") : NULL;
	if (newest)
		plan->browser = mem_format(PLAYWRIGHT_INSIDE "%s", newest);
	else
		TRY(result);
	playwright_link_browser(plan, &(struct playwright_cache){.files = folder ? &cache : NULL,
	                                                         .path = "/",
	                                                         .inside = PLAYWRIGHT_INSIDE});
	return 0;
}

/* The folder in which the image's Playwright will look for its browsers. */
static char *find_cache_in_image(const struct plan *plan, const struct profile_settings *settings)
{
	const char *named = json_text(settings->env, "PLAYWRIGHT_BROWSERS_PATH",
	                              plan_variable(plan, "PLAYWRIGHT_BROWSERS_PATH"));
	return named && *named == '/' ? path_normalise("/", named)
	                              : path_join(plan->home, ".cache/ms-playwright");
}

static int add_from_image(struct mounts *mounts, const struct profile_settings *settings,
                          struct error *err)
{
	struct plan *plan = mounts->plan;
	const char *chosen = settings->browser.text;
	AUTO_FREE char *cache = find_cache_in_image(plan, settings);
	AUTO_FREE char *puppeteer_cache = path_join(plan->home, ".cache/puppeteer");
	AUTO_FREE char *playwright_build = find_cached(plan->system, cache);
	plan->has_playwright_cache = playwright_build;
	if (chosen && !(plan->browser = layers_real_path(plan->system, chosen)))
		return error_set(err, ENOENT, "--browser: the image has no %s", chosen);
	if (!plan->browser)
		plan->browser = playwright_build ? mem_take(&playwright_build)
		                                 : find_cached(plan->system, puppeteer_cache);
	if (!plan->browser && find_installed(plan, installed, COUNT_OF(installed), err) < 0 &&
	    find_installed(plan, installed_in_images, COUNT_OF(installed_in_images), err) < 0)
		return error_set(
			err, ENOENT,
			"the image has no browser in %s or /usr/bin, other than a snap; add one "
			"with `playwright install chromium` or the package chromium, or name "
			"its own with --browser",
			cache);
	if (plan_image_has_place(plan, cache))
		playwright_link_browser(plan, &(struct playwright_cache){.files = plan->system,
		                                                         .path = cache,
		                                                         .inside = cache});
	return 0;
}

int browser_add(struct mounts *mounts, const struct profile_settings *settings, struct error *err)
{
	TRY(mounts->plan->image ? add_from_image(mounts, settings, err)
	                        : add_from_host(mounts, settings->browser.text, err));
	link_downloads(mounts->plan);
	return 0;
}

int browser_check_cdp(const struct plan *plan, const struct profile_settings *settings,
                      struct error *err)
{
	if (!plan->browser || strcmp(settings->seccomp, "code") == 0)
		return error_invalid(err,
		                     "--cdp needs a profile that can run Chromium with its own "
		                     "sandbox: use -p browser, or \"extends\": \"browser\"");
	if (text_starts_with(path_name(plan->browser), "firefox"))
		return error_invalid(err, "--cdp needs Chromium or Chrome; Firefox has no CDP");
	return 0;
}

struct list browser_cdp_command(const struct plan *plan, bool has_display)
{
	struct list command = list_of(
		plan->browser, "--log-level=3", "--no-first-run", "--no-default-browser-check",
		"--hide-crash-restore-bubble", "--password-store=basic",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding", "--window-position=0,0",
		"--window-size=1290,810", NULL);
	list_format(&command, "--user-data-dir=%s/.paddock-browser", plan->home);
	list_format(&command, "--remote-debugging-port=%d", RELAY_BROWSER_PORT);
	if (!has_display) {
		list_add(&command, "--headless");
		/* Each new window would load two pages for an address bar that nobody sees. */
		list_add(&command, "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup");
	}
	list_add(&command, "about:blank");
	return command;
}
