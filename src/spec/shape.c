// `shape` and `sizes`: the dimensions' names, and the points to tune.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "spec/sections.h"

// Those of one dimension.
typedef LIST(int64_t) SizeList;

static int64_t largest_size(const Problem *problem, int dim) {
  return dim == problem->rank - 1 && !problem->states_row ? MAX_COLUMNS : MAX_ELEMENTS;
}

static bool read_numbered_shape(const Reader *reader, const cJSON *shape, Strings entries, SizeList *choices) {
  static const char *const names[][5] = {
      {"D"}, {"M", "D"}, {"B", "T", "D"}, {"B", "T", "H", "D"}, {"B", "T", "H", "W", "D"}};
  Problem *problem = reader->problem;
  if (entries.count > COUNT_OF(names))
    return REFUSE(reader, shape, "a shape of over %d dimensions needs names", COUNT_OF(names));
  for (int dim = 0; dim < entries.count; dim++) {
    char *end;
    const double size = strtod(entries.items[dim], &end);
    if (*end) return REFUSE(reader, shape, "write all names or all numbers; '%.80s' is no number", entries.items[dim]);
    if (size != floor(size) || size < 1 || size > (double)largest_size(problem, dim)) {
      return REFUSE(reader, shape, "the size %.80s is not a whole number from 1 to the limit of %lld",
                    entries.items[dim], (long long)largest_size(problem, dim));
    }
    problem->dims[dim] = names[entries.count - 1][dim];
    *PUSH(reader->arena, &choices[dim]) = (int64_t)size;
  }
  return true;
}

static bool read_size_list(const Reader *reader, const cJSON *list, int64_t most, SizeList *choices) {
  for (const cJSON *item = first_of(list); item && choices->count <= MAX_POINTS; item = next_of(list, item)) {
    int64_t size = 0;
    if (cJSON_IsString(item) && strchr(item->valuestring, ','))
      return REFUSE(reader, item, "expected a whole number with no comma in it, or a list such as [1024, 4096]");
    if (!read_integer(reader, item, 1, most, &size)) return false;
    int i = 0;
    while (i < choices->count && choices->items[i] != size) i++;
    if (i == choices->count) *PUSH(reader->arena, choices) = size;
  }
  return true;
}

static bool read_named_shape(const Reader *reader, const cJSON *shape, const cJSON *sizes, Strings entries,
                             SizeList *choices) {
  Problem *problem = reader->problem;
  for (int dim = 0; dim < entries.count; dim++) {
    const char *name = problem->dims[dim] = entries.items[dim];
    if (*name && strchr("0123456789", *name))
      return REFUSE(reader, shape, "write all names or all numbers; '%.80s' is no name", name);
    if (!check_name(reader, shape, name, NAME_OF_OPERAND)) return false;
    if (word_index(name, problem->dims, dim) >= 0) return REFUSE(reader, shape, "'%s' names two dimensions", name);
  }
  if (!sizes)
    return REFUSE(reader, shape, "a shape with names needs \"sizes\", such as {\"%s\": 4096}",
                  problem->dims[entries.count - 1]);
  if (!cJSON_IsObject(sizes)) return REFUSE(reader, sizes, "expected an object with a size for each name of shape");
  for (const cJSON *member = sizes->child; member; member = member->next) {
    if (cJSON_IsNull(member)) continue;
    int dim = word_index(member->string, problem->dims, problem->rank);
    if (dim < 0 && is_picked_in_a_layout(reader, member->string)) {
      dim = size_count(problem);
      if (dim == MAX_DIMS)
        return REFUSE(reader, member, "with the picked ones, there are more than the limit of %d dimensions", MAX_DIMS);
      if (!check_name(reader, member, member->string, NAME_OF_OPERAND)) return false;
      problem->dims[dim] = member->string;
      problem->picked++;
    }
    if (dim < 0) {
      return REFUSE(reader, member, "shape has no such dimension%s",
                    word_suggestion(reader->arena, member->string, problem->dims, problem->rank));
    }
    if (!read_size_list(reader, member, largest_size(problem, dim), &choices[dim])) return false;
  }
  return true;
}

// Every combination of the sizes, with the last dimension changing fastest.
static bool list_points(const Reader *reader, const cJSON *place, const SizeList *choices) {
  Problem *problem = reader->problem;
  const int rank = size_count(problem);
  int count = 1;
  for (int dim = 0; dim < rank; dim++) {
    if (choices[dim].count == 0) return REFUSE(reader, place, "there is no size for %s", problem->dims[dim]);
    count *= choices[dim].count;
    if (count > MAX_POINTS) return REFUSE(reader, place, "these make more than the limit of %d points", MAX_POINTS);
  }
  for (int point = 0; point < count; point++) {
    Sizes *sizes = PUSH(reader->arena, &problem->points);
    sizes->rank = problem->rank;
    sizes->picked = problem->picked;
    double elements = 1;
    for (int dim = 0, run = count; dim < rank; dim++) {
      run /= choices[dim].count;
      sizes->of[dim] = choices[dim].items[point / run % choices[dim].count];
      if (dim < problem->rank) elements *= (double)sizes->of[dim];
    }
    if (elements > (double)MAX_ELEMENTS)
      return REFUSE(reader, place, "a point has more than the limit of 2^46 elements");
  }
  return true;
}

// `--set sizes.D=...` on a shape in numbers: the spec becomes one with the names, so that it reads the same again.
static bool read_changed_numbers(const Reader *reader, const cJSON *shape, cJSON *sizes, const SizeList *numbers) {
  const Problem *problem = reader->problem;
  Strings names = {0};
  for (int dim = 0; dim < problem->rank; dim++) {
    *PUSH(reader->arena, &names) = problem->dims[dim];
    if (!cJSON_GetObjectItemCaseSensitive(sizes, problem->dims[dim]))
      cJSON_AddNumberToObject(sizes, problem->dims[dim], (double)*numbers[dim].items);
  }
  SizeList choices[MAX_DIMS] = {{0}};
  return read_named_shape(reader, shape, sizes, names, choices) && list_points(reader, sizes, choices) &&
         cJSON_ReplaceItemInObject((cJSON *)problem->json, "shape", cJSON_CreateStringArray(names.items, names.count));
}

bool read_shape(const Reader *reader, const cJSON *shape, const cJSON *sizes) {
  Strings entries = {0};
  if (!read_entries(reader, shape, &entries)) return false;
  if (entries.count == 0) return REFUSE(reader, shape, "a shape has at least one dimension");
  reader->problem->rank = entries.count;
  SizeList choices[MAX_DIMS] = {{0}};
  const char first = entries.items[0][0];
  if (!first || !strchr("0123456789-", first)) {
    return read_named_shape(reader, shape, sizes, entries, choices) && list_points(reader, sizes, choices);
  }
  if (cJSON_IsObject(sizes) && json_line(sizes) == 0) {
    return read_numbered_shape(reader, shape, entries, choices) &&
           read_changed_numbers(reader, shape, (cJSON *)sizes, choices);
  }
  if (sizes) return REFUSE(reader, sizes, "this cannot take effect: shape is given in numbers, so change them there");
  return read_numbered_shape(reader, shape, entries, choices) && list_points(reader, shape, choices);
}
