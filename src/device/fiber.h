// Cooperative threads, one for each thread of an emulated cluster.
#pragma once

// Sets fiber `index` to run `body` from the start. It abandons whatever it was doing.
void fiber_reset(int index, void (*body)(void));
// Runs it until it yields. `body` must yield and not return.
void fiber_resume(int index);
void fiber_yield(void);
