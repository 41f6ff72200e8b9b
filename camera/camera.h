/* The camera takes the frames of --record. It runs outside the sandbox, connects to one source
 * inside, and hands each frame to the supervisor at once. So a payload can choose what is shown,
 * but cannot take back what has been. The supervisor keeps the frames
 * (supervisor/frames/capture.h).
 *
 * Each function below follows one source until that hangs up or does not answer. It returns
 * -ECANCELED or -EPIPE once the run has no sandbox. */
#pragma once

#include "camera/sender.h"

int agent_follow(struct sender *sender, struct error *err);
int screen_follow(struct sender *sender, struct error *err);
int pages_follow(struct sender *sender, struct error *err);
