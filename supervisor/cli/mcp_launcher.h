/* Starts the MCP server under a leased uid, and opens sandboxes for it.
 *
 * This process stays root, and reads no byte from the server or its client. It has a listener for
 * each kind of sandbox. Whenever the server connects to one, a child opens such a sandbox and
 * becomes its connector on that connection. The listeners have no name: the server gets each as an
 * O_PATH descriptor, from 3 up, and connects through /proc/self/fd. */
#pragma once

#include "base/json.h"

enum mcp_kind { MCP_BROWSER, MCP_CODE, MCP_SAVE, MCP_POOLED_BROWSER, MCP_POOLED_CODE, MCP_KINDS };

struct mcp_launch {
	/* Where the server is installed, and its one argument. */
	const char *folder;
	const cJSON *settings;
	/* Runs in that child, with the connection as standard input and output. Returns its status.
	 */
	int (*open_sandbox)(void *owner, enum mcp_kind kind);
	void *owner;
};

/* Returns the exit status, once the server and all its sandboxes have ended. */
int mcp_launch(const struct mcp_launch *launch, struct error *err);
