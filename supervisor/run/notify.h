/* Readiness, for a systemd service of Type=notify. */
#pragma once

/* Sends a line of sd_notify(3) if NOTIFY_SOCKET is set. A failure is the service manager's to
 * notice. */
void notify_manager(const char *state);
