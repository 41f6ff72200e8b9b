/* Turns this process into paddock-connector, which speaks docs/protocol.md on the standard streams.
 */
#pragma once

/* Gives up root first. The channels are those of protocol/connection.h, of which `claimer` may be
 * -1. `command` names the caller in the run's events. Returns only on failure, with the exit
 * status. */
int connector_become(int channel, int claimer, const char *command);
