/* Replaces a file in one of the caller's folders, where no sweep of the records comes. The name of
 * the unfinished file is first noted among the runtime state, so that it can be found after a kill.
 */
#pragma once

#include "base/file.h"

/* As file_replace. */
int partial_replace(int dir, const char *name, const struct file_content *content);

/* Removes the unfinished files of processes that have died. */
void partial_sweep(void);
