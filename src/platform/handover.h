// Handing a descriptor to another process of the same user, which needs no right to trace this one.
#pragma once

#include <array>

#include "platform/file.h"

namespace anydev::rt {

/// All that another process needs to fetch an offer. Both parts are random, so neither a later
/// process nor a later offer can be mistaken for it.
struct Ticket {
  std::array<uint8_t, 16> process;
  /// Unlike `process`, it is a secret.
  std::array<uint8_t, 16> key;
};

struct Parcel {
  FileDescriptor descriptor;
  /// Whatever its receiver must know.
  std::array<uint64_t, 3> note{};
};

/// For as long as it lives, a thread gives a copy of the parcel to whoever has its ticket.
class Offer : Immovable {
 public:
  explicit Offer(Parcel parcel);
  ~Offer();

  const Ticket& ticket() const noexcept { return ticket_; }

 private:
  class Counter;

  Counter& counter_;
  Parcel parcel_;
  Ticket ticket_;
};

/// Throws InvalidArgument if there is no such offer, and Unavailable if its process does not
/// answer.
Parcel fetch(const Ticket& ticket);

/// The copy does not survive exec, and does not take the place of a closed standard stream.
FileDescriptor duplicate(int descriptor);

}  // namespace anydev::rt
