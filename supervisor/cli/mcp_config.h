/* `paddock mcp --print-config`. */
#pragma once

#include "supervisor/cli/options.h"

/* Prints the entries that make an assistant start `paddock mcp` with these arguments. */
int mcp_config_print(const struct arguments *arguments, bool is_rootless, struct error *err);
