// The narrow types, code by code, against their definitions.

#include "base/dtype.h"
#include "unit.h"

typedef struct {
  Dtype dtype;
  int fraction_bits, bias;
  uint32_t sign, largest;  // codes
  bool has_infinity, saturates;
} Format;

static const Format FORMATS[] = {{DTYPE_FP16, 10, 15, 0x8000, 0x7bff, true, false},
                                 {DTYPE_BF16, 7, 127, 0x8000, 0x7f7f, true, false},
                                 {DTYPE_FP8_E4M3, 3, 7, 0x80, 0x7e, false, true},
                                 {DTYPE_FP8_E5M2, 2, 15, 0x80, 0x7b, true, true}};

// Of a positive code, as if no code were special.
static double defined_value(const Format *format, uint32_t code) {
  const int field = (int)(code >> format->fraction_bits);
  const double fraction = ldexp(code % (1U << format->fraction_bits), -format->fraction_bits);
  return field ? ldexp(1 + fraction, field - format->bias) : ldexp(fraction, 1 - format->bias);
}

static double value_of(const Format *format, uint32_t code) {
  if (code <= format->largest) return defined_value(format, code);
  return format->has_infinity && code == format->largest + 1 ? INFINITY : NAN;
}

static void expect_stored_as(const Format *format, double magnitude, uint32_t code) {
  if (format->saturates && code > format->largest) code = format->largest;
  for (int sign = -1; sign <= 1; sign += 2) {
    EXPECT(dtype_encode(format->dtype, sign * magnitude) == (sign < 0 ? code | format->sign : code) &&
               same_number(dtype_round(format->dtype, sign * magnitude), sign * value_of(format, code)),
           "%a is not stored as the %s of magnitude %#x", sign * magnitude, DTYPES[format->dtype].name, code);
  }
}

TEST(every_code_decodes_to_its_defined_value) {
  FOR_EACH(format, FORMATS) {
    for (uint32_t code = 0; code < format->sign; code++) {
      EXPECT(same_number(dtype_decode(format->dtype, code), value_of(format, code)) &&
                 same_number(dtype_decode(format->dtype, code | format->sign), -value_of(format, code)),
             "%s %#x", DTYPES[format->dtype].name, code);
    }
    assert_true(DTYPES[format->dtype].largest == value_of(format, format->largest));
  }
}

TEST(between_any_two_codes_the_nearer_wins_and_a_tie_goes_to_the_even_one) {
  FOR_EACH(format, FORMATS) {
    for (uint32_t code = 0; code <= format->largest; code++) {
      const double middle = (defined_value(format, code) + defined_value(format, code + 1)) / 2;
      expect_stored_as(format, defined_value(format, code), code);
      expect_stored_as(format, nextafter(middle, 0), code);
      expect_stored_as(format, middle, code + code % 2);
      expect_stored_as(format, nextafter(middle, INFINITY), code + 1);
    }
  }
}

TEST(far_out_of_range_fp8_saturates_and_the_others_overflow) {
  FOR_EACH(format, FORMATS) {
    expect_stored_as(format, 2 * DTYPES[format->dtype].largest, format->largest + 1);
    expect_stored_as(format, 1e300, format->largest + 1);
    expect_stored_as(format, INFINITY, format->largest + 1);
    expect_stored_as(format, 0x1p-1074, 0);
  }
}

TEST(nan_stays_nan_but_in_integers_and_four_bits) {
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    const double wanted = DTYPES[dtype].exponent_bits == 0 ? 0 : dtype == DTYPE_FP4_E2M1 ? 6 : NAN;
    assert_true(same_number(dtype_round(dtype, NAN), wanted));
    assert_true(same_number(dtype_decode(dtype, dtype_encode(dtype, -NAN)), wanted));
  }
}

TEST(integers_round_to_even_and_saturate) {
  for (int value = -128; value < 127; value++) {
    assert_true(dtype_decode(DTYPE_INT8, (uint8_t)value) == value);
    assert_int_equal(dtype_encode(DTYPE_INT8, value + 0.499), (uint8_t)value);
    assert_int_equal(dtype_encode(DTYPE_INT8, value + 0.5), (uint8_t)(value + (value & 1)));
    assert_int_equal(dtype_encode(DTYPE_INT8, value + 0.501), (uint8_t)(value + 1));
  }
  assert_true(same_number(dtype_round(DTYPE_INT8, -0.25), 0));
  assert_int_equal(dtype_encode(DTYPE_INT8, 127.5), 0x7f);
  assert_int_equal(dtype_encode(DTYPE_INT8, -INFINITY), 0x80);
  assert_int_equal(dtype_encode(DTYPE_INT32, 3e9), 0x7fffffff);
  assert_int_equal(dtype_encode(DTYPE_INT32, -3e9), 0x80000000);
  assert_true(dtype_decode(DTYPE_INT32, 0xfeffffff) == -16777217);
}

TEST(fp32_is_the_machines_float) {
  for (int i = 0; i < 20000; i++) {
    const double value = ldexp(random_between(-1, 1), random_below(300) - 160);
    const union {
      float value;
      uint32_t bits;
    } rounded = {(float)value};
    assert_int_equal(dtype_encode(DTYPE_FP32, value), rounded.bits);
    assert_true(same_number(dtype_decode(DTYPE_FP32, rounded.bits), rounded.value));
  }
}

TEST(a_store_changes_only_its_own_element) {
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    void *elements = arena_alloc(arena, 3, DTYPES[dtype].bytes);
    const double negative_if_signed = dtype == DTYPE_UINT8 || dtype == DTYPE_E8M0 ? 2 : -3;
    dtype_store(dtype, elements, 2, 4);
    dtype_store(dtype, elements, 1, negative_if_signed);
    assert_true(dtype_load(dtype, elements, 0) == dtype_decode(dtype, 0) &&
                dtype_load(dtype, elements, 1) == negative_if_signed && dtype_load(dtype, elements, 2) == 4);
  }
}
