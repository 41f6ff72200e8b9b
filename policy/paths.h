/* The places inside a sandbox that Paddock itself gives a meaning. */
#pragma once

#define ROOT_HOME "/home/agent"
#define ROOT_DOWNLOADS "/downloads"
#define ROOT_DEBUG "/debug"
#define ROOT_WORKSPACE "/workspace"
/* With --login, PADDOCK_LOGIN names LOGIN_FILE in this folder. */
#define ROOT_LOGIN "/run/login"
#define LOGIN_FILE "state.json"
/* With --display, the file READY_FILE appears in this folder once the display is up. */
#define ROOT_READY "/run/display"
#define READY_FILE "ready"
#define ROOT_SECRETS "/run/secrets"
/* What a pooled sandbox gets when it is taken: its variables, each ending in a NUL, and the folder
 * to which ROOT_SECRETS is a link. */
#define ROOT_TAKEN "/run/taken"
#define TAKEN_VARIABLES "variables"
#define TAKEN_SECRETS "secrets"
/* Where the files lie that a CDP client has given to the browser. */
#define ROOT_UPLOADS "/tmp/.paddock-uploads"
/* In the tmpfs of a workspace: the overlay's upper layer. */
#define WORKSPACE_CHANGES "upper"
