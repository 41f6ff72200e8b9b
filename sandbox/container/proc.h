#pragma once

#include "base/error.h"

/* Mounts this PID namespace's /proc beneath `top`, and covers what tells of the host. */
int proc_mount(int top, struct error *err);
