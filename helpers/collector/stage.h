/* Holds the files of a copy against the output rules, while the payload lives. */
#pragma once

#include "base/error.h"
#include "helpers/collector/collector.h"
#include "transfer/tree.h"

#define STAGE_UNMATCHED "%s may not leave: no output rule of the base profile matches it"

/* If a rule matches any file of `tree`, copies them all to the stage, judges them there, and makes
 * the stage the tree's `dir`. Fails with -EPERM if the rules reject them. */
int stage_judge(struct collector *collector, struct tree *tree, struct error *err);
