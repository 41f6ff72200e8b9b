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
	{0}};

static int perform(const struct arguments *arguments)
{
	static const char *const columns[] = {"check", "status", "detail"};
	struct error err;
	AUTO_JSON cJSON *findings = NULL;
	if (doctor_examine(options_get(arguments, "vm-emulate"), &findings, &err) < 0)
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
	.usage = "[--json] [--vm-emulate]",
	.summary = "Test whether this host can run sandboxes",
	.options = doctor_options,
	.perform = perform,
};
