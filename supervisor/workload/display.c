#include "supervisor/workload/display.h"

/* Xvfb writes its number when it is ready. In a session of its own, it outlasts the TERM that the
 * payload gets. It has room for a browser's frame around a 1280x720 page. The camera and the
 * console reach it by TCP, from the sandbox's own loopback. */
static const char script[] =
	"mkdir -p -m 1777 /tmp/.X11-unix; "
	"{ setsid Xvfb :0 -screen 0 1290x810x24 -listen tcp -noreset -displayfd 3 3>&1 "
	">/tmp/Xvfb.log 2>&1 </dev/null & } | read n || "
	"{ tail -n 5 /tmp/Xvfb.log >&2; exit 126; }; : >" ROOT_READY "/" READY_FILE "; exec \"$@\"";

static int check_program(const struct plan *plan, const char *path, const char *package,
                         struct error *err)
{
	AUTO_FREE char *real = layers_real_path(plan->system, path);
	if (real)
		return 0;
	return error_set(err, ENOENT, "a display needs %s%s; %s the package %s%s",
	                 plan->tree ? plan->tree : "", path, plan->image ? "add" : "install",
	                 package, plan->image ? " to the image" : "");
}

int display_add(struct plan *plan, struct error *err)
{
	TRY(check_program(plan, "/usr/bin/Xvfb", "xvfb", err));
	TRY(check_program(plan, "/bin/sh", "dash", err));
	AUTO_LIST struct list command = plan->command;
	plan->command = list_split("/bin/sh -c", " ");
	list_add(&plan->command, script);
	list_add(&plan->command, "display");
	for (size_t i = 0; i < command.count; i++)
		list_add(&plan->command, command.items[i]);
	plan_set_variable(plan, "DISPLAY", ":0");
	return 0;
}
