#include "cli/costs.h"

#include <stdio.h>

#include "base/integers.h"
#include "cli/output.h"
#include "schedule/model.h"
#include "schedule/slab_estimates.h"
#include "schedule/thread_effort.h"
#include "tune/plan.h"

enum { PRINTED_VARIANTS = 20 };

typedef struct {
  Plan plan;
  Workload workload;
  Variants legal;
} Ranking;

static bool rank(Arena *arena, const Task *task, const GpuLimits *gpu, Ranking *ranking, Error *error) {
  if (!plan_task(arena, task, gpu, &ranking->plan, error)) return false;
  const Profile *profile = &ranking->plan.op.profile;
  ranking->workload = workload_of(profile, &task->sizes, gpu);
  ranking->legal = legal_variants(arena, task, profile, gpu);
  return true;
}

static int registers_of(const Variant *variant, const Profile *profile) {
  return (int)lround((is_spatial(profile->sizes.over) ? slab_registers : thread_registers)(variant, profile));
}

static const char *terms_text(Arena *arena, const double *terms) {
  const double least_printed = 0.005;
  Text text = {.arena = arena};
  for (Term term = 0; term < TERM_COUNT; term++) {
    if (terms[term] >= least_printed)
      text_printf(&text, "%s%s %.2f", text.length ? ", " : "", TERM_NAMES[term], terms[term]);
  }
  return text_string(&text);
}

static void print_ranking(Arena *arena, const Ranking *ranking) {
  Table table = {.arena = arena, .alignment = "lrrl"};
  table_add_each(&table, "  variant|cost|registers|against it");
  for (int i = 0; i < smaller(ranking->legal.count, PRINTED_VARIANTS); i++) {
    const Variant *variant = &ranking->legal.items[i];
    double terms[TERM_COUNT];
    variant_terms(variant, &ranking->workload, terms);
    table_add(&table, "  %s", variant_text(arena, variant));
    table_add(&table, "%.2f", variant_cost(variant, &ranking->workload));
    table_add(&table, "%d", registers_of(variant, ranking->workload.profile));
    table_add(&table, "%s", terms_text(arena, terms));
  }
  printf("  %d variants are legal, and %d of them promising\n", ranking->legal.count, ranking->plan.ranked.count);
  table_print(&table);
}

bool print_costs(const Task *task, const GpuLimits *gpu, Error *error) {
  Arena arena = {0};
  Ranking ranking;
  const bool ranked = rank(&arena, task, gpu, &ranking, error);
  if (ranked) print_ranking(&arena, &ranking);
  arena_free(&arena);
  return ranked;
}

// They are many, and their last digits mean nothing.
static double rounded(double cost) {
  const double parts = 1e5;
  return round(cost * parts) / parts;
}

static void add_variant(Arena *arena, const Ranking *ranking, const Variant *variant, cJSON *list) {
  double terms[TERM_COUNT];
  variant_terms(variant, &ranking->workload, terms);
  cJSON *item = cJSON_CreateObject();
  cJSON_AddItemToArray(list, item);
  cJSON_AddStringToObject(item, "variant", variant_text(arena, variant));
  cJSON_AddNumberToObject(item, "registers", registers_of(variant, ranking->workload.profile));
  cJSON *object = cJSON_AddObjectToObject(item, "terms");
  for (Term term = 0; term < TERM_COUNT; term++) {
    if (rounded(terms[term]) != 0) cJSON_AddNumberToObject(object, TERM_NAMES[term], rounded(terms[term]));
  }
}

bool add_costs(const Task *task, const GpuLimits *gpu, cJSON *result, Error *error) {
  Arena arena = {0};
  Ranking ranking = {0};
  const bool ranked = rank(&arena, task, gpu, &ranking, error);
  cJSON *list = cJSON_AddArrayToObject(result, "variants");
  for (int i = 0; i < ranking.legal.count; i++) add_variant(&arena, &ranking, &ranking.legal.items[i], list);
  arena_free(&arena);
  return ranked;
}
