// Numbered jobs on several threads, begun in order, so that the caller can use each as it is done.
#pragma once

#include "base/arena.h"

typedef struct Pool Pool;

Pool *pool_start(Arena *arena, int threads, int count, void (*job)(void *context, int index), void *context);
void pool_wait_for(Pool *pool, int index);
// Lets running jobs end, and begins no more.
void pool_stop(Pool *pool);
