#include "supervisor/plan/describe.h"

#include "supervisor/caller/mode.h"
#include "supervisor/profile/variables.h"

#include <string.h>

static const char *const kind_names[ROOT_KINDS] = {[ROOT_DIRECTORY] = "directory",
                                                   [ROOT_LINK] = "link",
                                                   [ROOT_FILE] = "file",
                                                   [ROOT_DEVICE] = "device",
                                                   [ROOT_BIND] = "system",
                                                   [ROOT_SINGLE_FILE] = "mount",
                                                   [ROOT_OVERLAY] = "mount",
                                                   [ROOT_WRITABLE_OVERLAY] = "workspace",
                                                   [ROOT_IMAGE] = "image",
                                                   [ROOT_WRITABLE_PART] = "image",
                                                   [ROOT_OWN_FOLDER] = "directory",
                                                   [ROOT_SCRATCH] = "tmpfs",
                                                   [ROOT_TERMINALS] = "devpts",
                                                   [ROOT_PAYLOAD_DOWNLOADS] = "downloads",
                                                   [ROOT_PROC] = "proc"};

static cJSON *describe_step(const struct root_step *step)
{
	cJSON *entry = cJSON_CreateObject();
	json_set_text(entry, "path", step->target);
	json_set_text(entry, "kind", kind_names[step->kind]);
	if (step->kind == ROOT_FILE || step->capacity)
		json_set_count(entry, "size", step->capacity ? step->capacity : step->size);
	if (step->kind != ROOT_FILE && step->text)
		json_set_text(entry, "source", step->text);
	if (step->hidden.count)
		json_set(entry, "hidden", json_new_strings(&step->hidden));
	json_set_flag(entry, "writable", root_step_is_writable(step));
	return entry;
}

static cJSON *describe_environment(const struct list *environment)
{
	cJSON *variables = cJSON_CreateObject();
	EACH (entry, *environment) {
		AUTO_FREE char *name = mem_strndup(*entry, strcspn(*entry, "="));
		json_set_text(variables, name, *entry + strlen(name) + 1);
	}
	variables_mask(variables);
	return variables;
}

static cJSON *describe_network(const struct plan *plan)
{
	const struct openings *openings = &plan->sandbox.openings;
	cJSON *network = cJSON_CreateObject();
	json_set_flag(network, "gate", plan->egress.gated);
	cJSON *ports = json_set(network, "ports", cJSON_CreateArray());
	for (size_t i = 0; i < openings->port_count; i++)
		cJSON_AddItemToArray(ports, cJSON_CreateNumber(openings->ports[i]));
	AUTO_LIST struct list inspected = json_strings(plan->egress.settings, "inspected.domains");
	json_set(network, "inspected", json_new_strings(&inspected));
	const cJSON *rules = json_get(plan->egress.settings, "network");
	json_set(network, "rules", rules ? cJSON_Duplicate(rules, true) : cJSON_CreateObject());
	return network;
}

static cJSON *describe_machine(const struct plan *plan)
{
	const struct machine *machine = &plan->machine;
	cJSON *shown = cJSON_CreateObject();
	json_set_text(shown, "accelerator", machine->emulates ? "emulation" : "kvm");
	json_set_text(shown, "qemu", machine->qemu);
	json_set_text(shown, "kernel", machine->kernel);
	json_set_count(shown, "cpus", machine->cpus);
	json_set_count(shown, "memory", machine->memory);
	json_set_count(shown, "host_memory", plan->host_limits.memory);
	return shown;
}

cJSON *plan_describe(const struct plan *plan, const struct profile_settings *settings)
{
	const struct sandbox_spec *sandbox = &plan->sandbox;
	cJSON *shown = cJSON_CreateObject();
	json_set(shown, "command", json_new_strings(&plan->command));
	json_set_text(shown, "workdir", sandbox->workdir);
	json_set(shown, "limits", cJSON_Duplicate(settings->limits.json, true));
	json_set_text(shown, "seccomp", settings->seccomp);
	json_set_text(shown, "mode", mode_name());
	json_set_text(shown, "payload_uid", plan->lends_uid ? "caller" : "leased");
	json_set_text(shown, "isolation", plan->machine.is_on ? "vm" : "container");
	if (plan->machine.is_on)
		json_set(shown, "vm", describe_machine(plan));
	json_set_text(shown, "browser", plan->browser ? plan->browser : "");
	json_set(shown, "environment", describe_environment(&sandbox->environment));
	json_set(shown, "network", describe_network(plan));
	cJSON *steps = json_set(shown, "root", cJSON_CreateArray());
	for (size_t i = 0; i < sandbox->root.count; i++)
		cJSON_AddItemToArray(steps, describe_step(&sandbox->root.steps[i]));
	json_set(shown, "notes", json_new_strings(&plan->notes));
	return shown;
}
