// The three forms of what `regress` found. `device` is where it ran.
#pragma once

#include "device/device.h"
#include "tune/finding.h"

void findings_print_table(Arena *arena, Findings findings, const DeviceInfo *device);
void findings_print_json(Arena *arena, Findings findings, const DeviceInfo *device);
bool findings_write_junit(Arena *arena, Findings findings, const DeviceInfo *device, double seconds, const char *path,
                          Error *error);
