#pragma once

#include "supervisor/run/state.h"

/* Completes the result, stores it, prints the closing line, and returns Paddock's exit status. */
int ending_report(struct run *run);
