/* Works out as whom a command of the profile runs: as the user that the profile names, or else as
 * the one who called sudo. A rootless Paddock runs it as its own user. */
#pragma once

#include "supervisor/common/host_command.h"

/* `user` may be NULL. The command gets this process's environment as it is now, with that user's
 * HOME and USER. Refuses a program that cannot be found. */
int user_command_prepare(const struct list *words, const char *user, struct host_command *command,
                         struct error *err);
