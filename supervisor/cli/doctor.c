#include "supervisor/advice/doctor.h"
#include "supervisor/advice/findings.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/cli/table.h"

#include <string.h>

enum { EXIT_UNWELL = 1 };

static const struct option doctor_options[] = {
	{"json", 0, NULL, "Print one JSON array"},
	{"vm-emulate", 0, NULL, "Boot the virtual machine in software, and never use KVM"},
	{"cgroup-parent", 0, "CGROUP", "Make the cgroups of the trials beneath this one"},
	{0}};

static int perform(const struct arguments *arguments)
{
	static const char *const columns[] = {"check", "status", "detail"};
	struct error err;
	AUTO_JSON cJSON *findings = NULL;
	struct doctor_options options = {.emulates = options_get(arguments, "vm-emulate"),
	                                 .cgroup_parent = options_get(arguments, "cgroup-parent")};
	if (doctor_examine(&options, &findings, &err) < 0)
		return say_error(&err);
	AUTO_LIST struct list cells = {0};
	bool failed = false;
	JSON_EACH (finding, findings) {
		failed |= strcmp(json_text(finding, "status", ""), FINDING_FAILED) == 0;
		for (size_t i = 0; i < COUNT_OF(columns); i++)
			list_add(&cells, json_text(finding, columns[i], ""));
	}
	if (options_get(arguments, "json"))
		show_json(findings);
	else
		table_print(&cells, COUNT_OF(columns));
	return failed ? EXIT_UNWELL : 0;
}

const struct command command_doctor = {
	.name = "doctor",
	.usage = "[--json] [--vm-emulate] [--cgroup-parent CGROUP]",
	.summary = "Test whether this host can run sandboxes",
	.options = doctor_options,
	.perform = perform,
	.need = TRIES_A_MODE,
};
