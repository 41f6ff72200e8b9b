/* Finds Paddock's other programs and its data, in a checkout or an installation.
 *
 * This folder has the code that both the front and the monitor link. None of it reads JSON. */
#pragma once

#include "base/error.h"

/* The path of a program that is beside this one, or in ../libexec/paddock from there; or NULL. */
char *install_find_program(const char *name, struct error *err);

/* That program, opened with O_PATH. */
int install_open_program(const char *name, struct error *err);

/* A folder of the checkout or of ../share/paddock that has `file` in it, or NULL. */
char *install_data_folder(const char *name, const char *file);
