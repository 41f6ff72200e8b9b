#include "relay/browser.h"

#include "base/clock.h"
#include "base/thread.h"
#include "protocol/relay.h"
#include "relay/devtools.h"
#include "relay/supervisor.h"

enum { START_TIMEOUT_MS = 60000, LOOK_MS = 10 };

struct browser {
	pthread_mutex_t lock;
	struct downloads *downloads;
	struct keeper *keeper;
	bool is_started;
};

struct browser *browser_new(struct downloads *downloads, struct keeper *keeper)
{
	struct browser *browser = mem_alloc(sizeof *browser);
	*browser = (struct browser){
		.lock = PTHREAD_MUTEX_INITIALIZER, .downloads = downloads, .keeper = keeper};
	return browser;
}

static int start(struct browser *browser, cJSON **version, struct error *err)
{
	uint64_t deadline = clock_monotonic_ms() + START_TIMEOUT_MS;
	TRY(supervisor_ask(RELAY_START_BROWSER, 0, "", NULL, err));
	for (int result; (result = devtools_get(DEVTOOLS_VERSION, version, err)) < 0;
	     clock_sleep_ms(LOOK_MS)) {
		if (result != -ECONNREFUSED && result != -ETIMEDOUT)
			return result;
		if (clock_monotonic_ms() > deadline)
			return error_set(
				err, ETIMEDOUT,
				"the browser has not opened its DevTools port within a minute");
	}
	TRY(downloads_watch(browser->downloads, *version, err));
	return browser->keeper ? keeper_connect(browser->keeper, *version, err) : 0;
}

int browser_await(struct browser *browser, cJSON **version, struct error *err)
{
	HOLD(&browser->lock);
	int result =
		browser->is_started ? devtools_get(DEVTOOLS_VERSION, version, err) : -ECONNREFUSED;
	/* A browser that is only slow, as in a paused run, keeps its tabs. */
	if (result == -ECONNREFUSED || result == -ECANCELED) {
		result = start(browser, version, err);
		browser->is_started = result == 0;
	}
	return result;
}

int browser_add_keeper(struct browser *browser, struct keeper *keeper, struct error *err)
{
	AUTO_JSON cJSON *version = NULL;
	TRY(browser_await(browser, &version, err));
	HOLD(&browser->lock);
	browser->keeper = keeper;
	return keeper_connect(keeper, version, err);
}

void browser_forget(struct browser *browser)
{
	HOLD(&browser->lock);
	browser->is_started = false;
}
