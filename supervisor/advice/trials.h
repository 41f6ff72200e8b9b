/* The part of `paddock doctor` that starts real runs, so that each helper program does its work. */
#pragma once

#include "supervisor/advice/doctor.h"

void trials_run(cJSON *findings, const struct doctor_options *options, bool tries_browser);
