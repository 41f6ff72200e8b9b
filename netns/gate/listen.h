/* The gate's listeners, and where what arrives on each goes. */
#pragma once

#include "netns/gate/gate.h"

/* Starts serving the listeners that the settings list. */
int listen_start(struct gate *gate, struct error *err);
