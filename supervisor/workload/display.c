#include "supervisor/workload/display.h"

#include "base/file.h"

#include <fcntl.h>

/* Xvfb writes its number when it is ready. In a session of its own, it outlasts the TERM that the
 * payload gets. It has room for a browser's frame around a 1280x720 page. */
static const char script[] =
	"mkdir -p -m 1777 /tmp/.X11-unix; "
	"{ setsid Xvfb :0 -screen 0 1290x810x24 -nolisten tcp -noreset -displayfd 3 3>&1 "
	">/tmp/Xvfb.log 2>&1 </dev/null & } | read n || "
	"{ tail -n 5 /tmp/Xvfb.log >&2; exit 126; }; : >/tmp/" DISPLAY_READY_FILE "; exec \"$@\"";

int display_add(struct plan *plan, const char *tree, struct error *err)
{
	AUTO_FREE char *server = mem_format("%s/usr/bin/Xvfb", tree ? tree : "");
	if (!file_exists(AT_FDCWD, server))
		return error_set(err, ENOENT, "a display needs %s; install the package xvfb",
		                 server);
	AUTO_LIST struct list command = plan->command;
	plan->command = list_split("/bin/sh -c", " ");
	list_add(&plan->command, script);
	list_add(&plan->command, "display");
	for (size_t i = 0; i < command.count; i++)
		list_add(&plan->command, command.items[i]);
	plan_set_variable(plan, "DISPLAY", ":0");
	return 0;
}
