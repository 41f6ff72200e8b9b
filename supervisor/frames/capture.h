/* The front's side of --record. camera/camera.h tells how the frames are taken.
 *
 * Frames stay in memory until the run has ended, and only then is it known whether they are wanted.
 * So no frame of a success reaches the disk under `--record failure`, and none does in clear under
 * --record-to. The price is that they are lost if the front is killed. */
#pragma once

#include "supervisor/run/context.h"
#include "supervisor/run/lifecycle.h"

struct capture;

/* Each function does nothing for a run that is not recorded. */
struct capture *capture_new(const struct run_context *context, struct lifecycle *lifecycle);
void capture_free(struct capture **capture);

/* Refuses the run if its frames could not be encrypted. */
int capture_check(const struct capture *capture, struct error *err);
/* Makes the file for the frames. Needs root. */
int capture_open_file(struct capture *capture, struct record *record, struct error *err);
/* Once the sandbox runs: starts the camera. */
void capture_start(struct capture *capture);
/* Once the sandbox is gone: takes the camera's last frames, and ends it. */
void capture_end(struct capture *capture);
/* Once the ending is settled: writes the frames or drops them, and tells the result which. */
void capture_store(struct capture *capture, const struct record *record);

/* How many frames have come, for a viewer who waits for the next. 0 if they may not be shown. */
uint64_t capture_count_shown(const struct capture *capture);
/* Returns a file with the newest frame. */
int capture_open_newest(const struct capture *capture, struct error *err);

/* Adds an event for what was done in the browser. `text` must be redacted already. */
void capture_note_action(struct sink *sink, const char *text);
