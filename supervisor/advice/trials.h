/* The part of `paddock doctor` that starts real runs, so that each helper program does its work. */
#pragma once

#include "base/json.h"

/* `folder` is a throwaway state directory, which PADDOCK_STATE_DIR names. With `emulates`, the
 * virtual machine does not use KVM. */
void trials_run(cJSON *findings, const char *folder, bool tries_browser, bool emulates);
