#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, Status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error->status = status;
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void error_prefix(Error *error, const char *format, ...) {
  const Error cause = *error;
  char place[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(place, sizeof place, format, arguments);
  va_end(arguments);
  error_set(error, cause.status, "%s: %s", place, cause.message);
}

void notify(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("fntune: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
}
