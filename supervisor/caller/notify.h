/* Readiness, for a systemd service of Type=notify. */
#pragma once

/* Connects to NOTIFY_SOCKET, which may take root. Returns -1 if it is not set. A failure is the
 * service manager's to notice. */
int notify_connect(void);

/* Tells the manager, as sd_notify(3) would, that the run `id` is up. */
void notify_ready(int manager, const char *id);
