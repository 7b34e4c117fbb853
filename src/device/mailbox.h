// Emulated mbarriers, with the bulk copies that they count.
#pragma once

#include <stdbool.h>

#include "base/arena.h"

typedef struct {
  char *to;
  const char *from;
  int bytes;
} Parcel;

typedef struct {
  int offset;  // in its block's shared memory
  int senders, awaited_senders, awaited_bytes, deliveries;
  LIST(Parcel) parcels;
} Mailbox;

void mailbox_expect(Mailbox *mailbox, int bytes);
// The destination holds NaN until the delivery is waited for.
void mailbox_post(Arena *arena, Mailbox *mailbox, Parcel parcel);
// Whether a wait for this parity is over. It completes the delivery if it can.
bool mailbox_collect(Mailbox *mailbox, int parity);
