/* An output rule's schema and check command. Each runs as a task (run/task.h) in which /downloads
 * is the payload's, read-only. Their sandboxes are planned before the payload starts, since the
 * monitor takes no plan after that. */
#pragma once

#include "supervisor/run/task.h"

#define CHECKS_NO_VALIDATOR "there is no validator"

/* Has the validator look at each schema, and defines the sandboxes that the rules need. `activated`
 * is from activation_run. */
int checks_prepare(const struct run_context *context, const struct list *activated,
                   struct error *err);

/* `path` lies under /downloads. For CHECK_SCHEMA it plays no part: the task's `output` is then a
 * socket, over which the validator is given each file. */
int checks_start(struct task *task, size_t rule, enum check_kind kind, const char *path,
                 struct error *err);
