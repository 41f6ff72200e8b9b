/* What every helper program is started with. */
#pragma once

/* Machine-wide state that ends with a reboot, and in it a directory that always stays empty. */
#define RUNTIME_DIR "/run/paddock"
#define EMPTY_DIR RUNTIME_DIR "/empty"

enum { HELPER_CHANNEL = 3, HELPER_SETTINGS, HELPER_FIRST_OWN_FD };
