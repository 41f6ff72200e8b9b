#pragma once

#define MISSING_HINT "--mount adds files, and --runtime a virtualenv, conda or nvm prefix"

/* Says why `command` could not be run inside, and which option would help. `culprit` is the
 * command's own path, or the interpreter that it names. */
char *missing_explain(const char *command, int cause, const char *culprit);
