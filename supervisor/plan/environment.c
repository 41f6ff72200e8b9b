/* The payload's environment, while a plan is being made. */
#include "base/text.h"
#include "supervisor/plan/plan.h"

#include <stdlib.h>
#include <string.h>

void plan_set_variable(struct plan *plan, const char *name, const char *value)
{
	struct list *environment = &plan->sandbox.environment;
	AUTO_FREE char *prefix = mem_format("%s=", name);
	for (size_t i = 0; i < environment->count; i++)
		if (text_starts_with(environment->items[i], prefix)) {
			free(environment->items[i]);
			environment->items[i] = mem_format("%s%s", prefix, value);
			return;
		}
	list_format(environment, "%s%s", prefix, value);
}

const char *plan_variable(const struct plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->sandbox.environment.count; i++) {
		const char *entry = plan->sandbox.environment.items[i];
		if (text_starts_with(entry, name) && entry[strlen(name)] == '=')
			return entry + strlen(name) + 1;
	}
	return NULL;
}
