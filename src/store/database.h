// The connection, and rows to and from structs. Private to src/store.
#pragma once

#include <sqlite3.h>

#include "store/store.h"

struct Store {
  const char *path;
  sqlite3 *connection;  // null while there is no file
  bool has_tables;
};

// A struct's member that stands for a parameter or a column: a string, an int64_t, or a double whose 0 is NULL.
typedef struct {
  enum { FIELD_END, FIELD_TEXT, FIELD_INTEGER, FIELD_REAL } type;
  size_t offset;
} Field;

#define FIELD(Type, member)                                                                                                     \
  {                                                                                                                             \
    _Generic(((Type *)0)->member, const char *: FIELD_TEXT, int64_t: FIELD_INTEGER, double: FIELD_REAL), offsetof(Type, member) \
  }

typedef struct {
  const char *sql;
  const Field *parameters;  // as many are bound as the statement has
  const void *source;
  const Field *columns;
  void *(*new_row)(Arena *arena, void *list);
} Query;

// Finds nothing in a database that has no tables yet.
bool database_query(Store *store, Arena *arena, const Query *query, void *list, Error *error);
// Runs `write` in a transaction, making the file and its tables first if need be.
bool database_transact(Store *store, bool (*write)(Store *store, const void *context, Error *error),
                       const void *context, Error *error);
