#include "supervisor/workload/recording.h"

#include <string.h>

int recording_plan(struct plan *plan, const struct profile_settings *settings, struct error *err)
{
	if (!settings->record && settings->record_to.count)
		list_add(&plan->notes, "--record-to has no effect without --record");
	if (!settings->record || strcmp(settings->record, "off") == 0)
		return 0;
	/* The agent's screen would show what its masks hide. */
	if (settings->agent.json && !plan->sandbox.is_open)
		plan->camera = CAMERA_AGENT;
	else if (settings->display)
		plan->camera = CAMERA_SCREEN;
	else if (settings->browser.on)
		plan->camera = CAMERA_PAGES;
	else
		return error_invalid(err, "--record needs something to record: use -p browser, or "
		                          "give --display");
	AUTO_FREE char *port = mem_format("%d", RELAY_BROWSER_PORT);
	if (plan->camera == CAMERA_PAGES && !settings->cdp)
		plan_set_variable(plan, "PADDOCK_RECORD_PORT", port);
	return 0;
}
