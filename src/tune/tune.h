// A task's winner: from the database if it is there and still holds, else searched for and stored.
#pragma once

#include "store/choose.h"
#include "tune/search.h"

typedef struct {
  Worker worker;
  Store *store;
  SearchOptions search;
  bool force;
} Tuner;

typedef struct {
  Winner winner;
  bool cached;
  Trials trials;  // of this run
  Coverage coverage;
  double seconds;
} Tuned;

// STATUS_FAILED if no variant passes; `tuned->trials` then say why.
bool tune(Arena *arena, Tuner *tuner, const Plan *plan, Tuned *tuned, Error *error);

// What the task alone says of its winner.
Winner winner_of_task(Arena *arena, const Task *task);
// Why today's templates and compiler make another kernel of this winner, or null if they make the same.
bool winner_staleness(Arena *arena, const Choice *choice, const char **reason, Error *error);
