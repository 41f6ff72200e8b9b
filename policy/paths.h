/* The places inside a sandbox that Paddock itself gives a meaning. */
#pragma once

#define ROOT_HOME "/home/agent"
#define ROOT_DOWNLOADS "/downloads"
#define ROOT_DEBUG "/debug"
