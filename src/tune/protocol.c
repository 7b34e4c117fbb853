#include "tune/protocol.h"

#include <sys/socket.h>

#include "base/words.h"

const char *const OUTCOME_NAMES[OUTCOME_COUNT] = {"passed",          "wrong",   "faulted",  "hung",
                                                  "did not compile", "spilled", "duplicate"};

bool outcome_is_fault(const char *name) {
  const int outcome = word_index(name, OUTCOME_NAMES, OUTCOME_COUNT);
  return outcome >= OUTCOME_WRONG && outcome <= OUTCOME_NO_COMPILE;
}

bool send_all(int socket, const void *bytes, size_t size) {
  for (ssize_t sent; size > 0; size -= sent, bytes = (const char *)bytes + sent) {
    sent = send(socket, bytes, size, MSG_NOSIGNAL);
    if (sent <= 0) return false;
  }
  return true;
}

bool receive_all(int socket, void *bytes, size_t size) {
  for (ssize_t received; size > 0; size -= received, bytes = (char *)bytes + received) {
    received = recv(socket, bytes, size, 0);
    if (received <= 0) return false;
  }
  return true;
}
