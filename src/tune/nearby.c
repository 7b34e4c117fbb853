#include "tune/nearby.h"

#include <math.h>
#include <string.h>

#include "schedule/neighbours.h"
#include "spec/json.h"
#include "store/shipped.h"

enum { MOST_HINTS = 3 };
// A distance counts doublings of the bytes moved. These say how many the other differences are worth.
static const double PER_DOUBLING_OF_WIDTH = 2, FOR_OTHER_GPU = 1, FOR_QUICK_SEARCH = 1;

typedef struct {
  Variant variant;
  double distance;
} Hint;

// The length of the winner's rows, were they cut as the task's are; 0 if they cannot be.
static int64_t stored_columns(Arena *arena, const Winner *winner, const Sizes *wanted) {
  const cJSON *sizes = json_own(arena, cJSON_Parse(winner->sizes));
  const int rank = cJSON_GetArraySize(sizes) - wanted->picked;
  if (is_spatial(wanted->over) && rank != wanted->rank) return 0;
  double columns = 1.0 / (wanted->over.runs ? wanted->over.runs : 1);
  for (int dim = 0; dim < rank; dim++) {
    if (row_has_dim(wanted->over, rank, dim)) columns *= cJSON_GetNumberValue(cJSON_GetArrayItem(sizes, dim));
  }
  return rank > 0 && columns >= 1 && columns <= (double)MAX_ROW_ELEMENTS ? (int64_t)columns : 0;
}

// Keeps `best` in order. Its one extra item takes whatever drops off the end.
static void consider(Arena *arena, const Winner *winner, const Task *task, const Winner *wanted, Hint *best) {
  const bool quick = winner_is_quick(winner);
  if ((!winner_is_timed(winner) && !quick) || strcmp(winner->name, wanted->name) != 0 ||
      strcmp(winner->pass, wanted->pass) != 0)
    return;
  const int64_t columns = sizes_columns(&task->sizes), its_columns = stored_columns(arena, winner, &task->sizes);
  Variant variant;
  Error ignored;
  if (its_columns == 0 || !variant_parse(winner->variant, &variant, &ignored)) return;
  const double distance = PER_DOUBLING_OF_WIDTH * fabs(log2((double)columns / (double)its_columns)) +
                          fabs(log2((double)wanted->bytes / (double)winner->bytes)) +
                          FOR_OTHER_GPU * (strcmp(winner->device, wanted->device) != 0) + FOR_QUICK_SEARCH * quick;
  int place = MOST_HINTS;
  for (; place > 0 && distance < best[place - 1].distance; place--) best[place] = best[place - 1];
  // A longer spatial row takes more blocks, not larger ones.
  if (!is_spatial(task->sizes.over)) variant = variant_for_width(variant, its_columns, columns);
  best[place] = (Hint){.variant = variant, .distance = distance};
}

bool nearby_winners(Arena *arena, Store *store, const Task *task, const Winner *wanted, Variants *hints, Error *error) {
  Arena scratch = {0};
  Hint best[MOST_HINTS + 1];
  for (int i = 0; i < MOST_HINTS; i++) best[i].distance = INFINITY;
  Stores stores = {0};
  Winners winners = {0};
  bool read = shipped_open(&scratch, &stores, error) && store_winners(store, &scratch, NULL, &winners, error);
  for (int i = 0; read && i < stores.count; i++) read = store_winners(stores.items[i], &scratch, NULL, &winners, error);
  for (int i = 0; i < winners.count; i++) consider(&scratch, &winners.items[i], task, wanted, best);
  for (int i = 0; i < MOST_HINTS && isfinite(best[i].distance); i++) *PUSH(arena, hints) = best[i].variant;
  arena_free(&scratch);
  return read;
}
