// A process listens on one socket.
#include "platform/handover.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "platform/interrupt.h"
#include "platform/posix/system.h"
#include "platform/process_hooks.h"
#include "platform/thread.h"
#include "support/error.h"
#include "support/scope_guard.h"

namespace anydev::rt {
namespace {

using Secret = std::array<uint8_t, 16>;

constexpr std::chrono::seconds kAnswerTime(20);

[[noreturn]] void fail_handover(const char* call) {
  fail(Code::kDriverError, "cannot share memory between processes: {}: {}", call,
       errno_text(errno));
}

Secret random_secret() {
  Secret bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) fail_handover("getentropy");
  return bytes;
}

FileDescriptor new_socket(bool blocks) {
  FileDescriptor line = open_socket(blocks);
  if (!line) fail_handover("socket");
  return line;
}

std::string socket_name(const Secret& process) { return text("anydev-{}", hex(process)); }

/// A note, with room for one descriptor.
struct Envelope : Immovable {
  explicit Envelope(decltype(Parcel::note)& note) : data{note.data(), sizeof note} {
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = sizeof control;
  }

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

}  // namespace

/// It is never destroyed. A forked child closes its parent's, and makes its own.
class Offer::Counter : Immovable {
 public:
  static Counter& get() {
    if (!is_watching_forks_.exchange(true) && !call_at_fork({.in_child = close_in_child})) {
      is_watching_forks_ = false;
      throw std::bad_alloc();
    }
    poll_until(kForever, [] { return !is_starting_.exchange(true); });
    const ScopeGuard done([] { is_starting_ = false; });
    if (current_ == nullptr) {
      auto made = std::make_unique<Counter>();
      Thread("anydev-share", {}, [counter = made.get()] { counter->serve(); }).detach();
      current_ = made.release();
    }
    return *current_;
  }

  Counter() {
    if (!claim_name(listener_, socket_name(name))) fail_handover("bind");
    if (listen(listener_.get(), SOMAXCONN) != 0) fail_handover("listen");
  }

  void add(const Secret& key, Parcel& parcel) {
    const std::lock_guard lock(mutex_);
    parcels_.emplace(key, &parcel);
  }
  void remove(const Secret& key) noexcept {
    const std::lock_guard lock(mutex_);
    parcels_.erase(key);
  }

  const Secret name = random_secret();

 private:
  /// Callers would otherwise wait at the door of a parent that has died.
  static void close_in_child() noexcept {
    is_starting_ = false;
    if (current_ == nullptr) return;
    current_->listener_ = FileDescriptor();
    current_->older_ = std::exchange(abandoned_, current_);
    current_ = nullptr;
  }

  void serve() noexcept {
    for (;;) {
      const FileDescriptor line = accept_caller(listener_);
      if (line) {
        if (is_our_user(line)) answer(line);
      } else if (errno == EBADF || errno == ENOTSOCK) {
        return;
      } else {
        // The process may have no descriptor to spare just now.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
  }

  /// Hanging up with no answer says that there is no such offer.
  void answer(const FileDescriptor& line) noexcept {
    // A caller that has been stopped holds the others up for no longer than this.
    const timeval patience{.tv_sec = kAnswerTime.count() / 4, .tv_usec = 0};
    Secret key{};
    if (setsockopt(line.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0) return;
    ssize_t received = 0;
    do {
      received = recv(line.get(), key.data(), key.size(), MSG_WAITALL);
    } while (received < 0 && errno == EINTR);
    const std::lock_guard lock(mutex_);
    const auto found = parcels_.find(key);
    if (received != sizeof key || found == parcels_.end()) return;
    Envelope envelope(found->second->note);
    const int number = found->second->descriptor.get();
    cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
    header->cmsg_len = CMSG_LEN(sizeof number);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
    std::ignore = sendmsg(line.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  static inline std::atomic<bool> is_watching_forks_{false};
  /// A lock for `current_` that a forked child can break.
  static inline std::atomic<bool> is_starting_{false};
  static inline Counter* current_ = nullptr;
  /// Those of earlier generations stay reachable, so that leak checkers stay quiet.
  static inline Counter* abandoned_ = nullptr;
  Counter* older_ = nullptr;

  FileDescriptor listener_ = new_socket(true);
  std::mutex mutex_;
  std::map<Secret, Parcel*> parcels_;
};

Offer::Offer(Parcel parcel)
    : counter_(Counter::get()),
      parcel_(std::move(parcel)),
      ticket_{counter_.name, random_secret()} {
  counter_.add(ticket_.key, parcel_);
}

Offer::~Offer() { counter_.remove(ticket_.key); }

Parcel fetch(const Ticket& ticket) {
  const FileDescriptor line = new_socket(false);
  const Deadline deadline = deadline_after(kAnswerTime);
  // Repeats a step while the other process is busy. False, with errno, if it fails otherwise.
  const auto succeeds = [&](const auto& step) {
    int error = 0;
    if (!poll_interruptibly(deadline, [&] { return (error = step() ? 0 : errno) != EAGAIN; })) {
      fail(Code::kUnavailable,
           "the process that shared the tensor has not answered in {} s; it may be stopped, or out "
           "of file descriptors",
           kAnswerTime.count());
    }
    errno = error;
    return error == 0;
  };
  sockaddr_un address{};
  const socklen_t size = socket_address(address, socket_name(ticket.process));
  const auto* const callee = reinterpret_cast<const sockaddr*>(&address);
  if (!succeeds([&] { return connect(line.get(), callee, size) == 0; })) {
    if (errno != ECONNREFUSED && errno != ENOENT) fail_handover("connect");
    invalid(
        "the shared tensor's handle is stale: its process has ended, or is on another machine or "
        "in another network namespace");
  }
  if (!is_our_user(line)) invalid("the tensor was shared by a process of another user");

  Parcel parcel;
  Envelope envelope(parcel.note);
  ssize_t received = 0;
  const bool is_answered =
      send(line.get(), ticket.key.data(), ticket.key.size(), MSG_NOSIGNAL) >= 0 &&
      succeeds([&] { return (received = receive_descriptor(line, envelope.message)) >= 0; });
  if (!is_answered && errno != EPIPE && errno != ECONNRESET) fail_handover("recvmsg");
  if (received <= 0)
    invalid("the shared tensor's handle is stale: its process no longer has the tensor");
  const cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS ||
      header->cmsg_len < CMSG_LEN(sizeof(int))) {
    errno = EMFILE;
    fail_handover("recvmsg");
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  parcel.descriptor = FileDescriptor(number);
  return parcel;
}

FileDescriptor duplicate(int descriptor) {
  FileDescriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) fail_handover("fcntl");
  return copy;
}

}  // namespace anydev::rt
