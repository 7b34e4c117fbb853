#include "device/mailbox.h"

#include <string.h>

void mailbox_expect(Mailbox *mailbox, int bytes) {
  mailbox->awaited_senders--;
  mailbox->awaited_bytes += bytes;
}

void mailbox_post(Arena *arena, Mailbox *mailbox, Parcel parcel) {
  *PUSH(arena, &mailbox->parcels) = parcel;
  mailbox->awaited_bytes -= parcel.bytes;
  memset(parcel.to, 0xff, parcel.bytes);
}

bool mailbox_collect(Mailbox *mailbox, int parity) {
  if (mailbox->deliveries % 2 != parity) return true;
  if (mailbox->awaited_senders != 0 || mailbox->awaited_bytes != 0) return false;
  for (int i = 0; i < mailbox->parcels.count; i++) {
    const Parcel parcel = mailbox->parcels.items[i];
    memcpy(parcel.to, parcel.from, parcel.bytes);
  }
  mailbox->parcels.count = 0;
  mailbox->awaited_senders = mailbox->senders;
  mailbox->deliveries++;
  return true;
}
