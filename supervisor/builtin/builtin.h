/* The contents of profiles/, built into the program so that a start reads and compiles nothing. */
#pragma once

#include "sandbox/seccomp/filter.h"

struct builtin_profile {
	const char *name;
	const char *text;
};

struct builtin_filter {
	const char *name;
	const struct sock_filter *code;
	size_t length;
};

/* Each ends with an entry whose name is NULL. generate.c writes them during the build. */
extern const struct builtin_profile builtin_profiles[];
extern const struct builtin_filter builtin_filters[];

/* From sandbox/vm/qemu.json. */
extern const struct builtin_filter builtin_qemu_filter;

/* The text of supervisor/outputs/validate.py. */
extern const char builtin_validator[];
