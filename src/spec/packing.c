// Operands whose elements are not one to an address with a stride between: `tiles`, and four bits.

#include "ir/tiles.h"
#include "spec/sections.h"

bool read_tiles(const Reader *reader, const cJSON *item, Operand *operand) {
  static const char *const words[] = {TILES_WORD};
  if (!is_given(item)) return true;
  if (!read_word(reader, item, words, COUNT_OF(words), &(int){0})) return false;
  if (is_spatial(reader->problem->over)) return REFUSE(reader, item, "there are no tiles " BESIDE_SPATIAL);
  if (DTYPES[operand->dtype].bytes != 1 || dtype_is_4_bit(operand->dtype))
    return REFUSE(reader, item, "tiles hold one-byte elements, and %s is %s", operand->name,
                  DTYPES[operand->dtype].name);
  if (view_span(&operand->view) <= SPAN_COLUMN || !view_is_per_row(&operand->view) || operand_is_picked(operand))
    return REFUSE(reader, item, "tiles hold a value for each row and group, as in [M,D/32], and %s is %s",
                  operand->name, view_text(reader->arena, &operand->view, reader->problem->dims));
  if (operand->has_strides) return REFUSE(reader, item, "%s cannot have both tiles and strides", operand->name);
  operand->view.is_tiled = true;
  return true;
}

bool check_4_bit(const Reader *reader, const cJSON *place, const Operand *operand) {
  const View *view = &operand->view;
  if (!dtype_is_4_bit(operand->dtype)) return true;
  if (is_spatial(view->over)) return REFUSE(reader, place, "there are no 4-bit operands " BESIDE_SPATIAL);
  const int last = view->rank - 1;
  if (!view_is_per_column(view) || view->entries[last].dim != view->column_dim ||
      view_period(view) % NIBBLES_A_BYTE != 0)
    return REFUSE(reader, place,
                  "%s has two columns in a byte, so its layout must end in an even number of them, and it is %s",
                  operand->name, view_text(reader->arena, view, reader->problem->dims));
  for (int i = 0; operand->has_strides && i <= last; i++) {
    if (i == last ? operand->strides[i] != 1
                  : view->entries[i].dim != DIM_ONE && operand->strides[i] % NIBBLES_A_BYTE != 0)
      return REFUSE(reader, place, "%s has two columns in a byte, so its last stride must be 1 and the others even",
                    operand->name);
  }
  return true;
}
