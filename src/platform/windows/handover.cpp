// An offer is a page with a secret name, which says where its descriptor is. The receiver copies
// that itself, so no thread serves it.
#include "platform/handover.h"

#include <atomic>
#include <map>
#include <mutex>
#include <random>

#include "platform/memory.h"
#include "platform/windows/privacy.h"
#include "support/error.h"

namespace anydev::rt {

struct Posting {
  DWORD process;
  /// A later process may have the same number.
  uint64_t process_start;
  decltype(Parcel::note) note;
  /// 0 once it is withdrawn.
  std::atomic<int> descriptor;
};

namespace {

std::wstring page_name(const Ticket& ticket) {
  return wide(text("Local\\anydev-1-{}{}", hex(ticket.process), hex(ticket.key)));
}

uint64_t start_of(HANDLE process) {
  FILETIME start{};
  FILETIME other{};
  GetProcessTimes(process, &start, &other, &other, &other);
  return uint64_t{start.dwHighDateTime} << 32U | start.dwLowDateTime;
}

FileDescriptor copy_from(HANDLE process, int descriptor) noexcept {
  HANDLE copy = nullptr;
  DuplicateHandle(process, LongToHandle(descriptor), GetCurrentProcess(), &copy, 0, FALSE,
                  DUPLICATE_SAME_ACCESS);
  return owned(copy);
}

[[noreturn]] void fail_handover(const char* call) {
  fail(Code::kDriverError, "cannot share memory between processes: {}: {}", call, error_text());
}

std::array<uint8_t, 16> random_secret() {
  std::random_device random;
  std::array<uint8_t, 16> bytes{};
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

}  // namespace

struct PostedPage {
  explicit PostedPage(FileDescriptor opened)
      : file(std::move(opened)), view(file, sizeof(Posting)) {}
  Posting& posting() const { return *reinterpret_cast<Posting*>(view.data()); }

  FileDescriptor file;
  Pages view;
};

class Offer::Counter {
 public:
  static Counter& get() {
    static auto* const counter = new Counter;
    return *counter;
  }

  const std::array<uint8_t, 16> process = random_secret();
  std::mutex mutex;
  std::map<const Offer*, PostedPage> pages;
};

Offer::Offer(Parcel parcel)
    : counter_(Counter::get()),
      parcel_(std::move(parcel)),
      ticket_{counter_.process, random_secret()} {
  const std::wstring name = page_name(ticket_);
  FileDescriptor file = owned(CreateFileMappingW(INVALID_HANDLE_VALUE, private_to_user(),
                                                 PAGE_READWRITE, 0, sizeof(Posting), name.c_str()));
  if (!file) fail_handover("CreateFileMapping");
  const std::lock_guard lock(counter_.mutex);
  const PostedPage& page = counter_.pages.try_emplace(this, std::move(file)).first->second;
  new (page.view.data()) Posting{GetCurrentProcessId(), start_of(GetCurrentProcess()), parcel_.note,
                                 parcel_.descriptor.get()};
}

Offer::~Offer() {
  const std::lock_guard lock(counter_.mutex);
  counter_.pages.extract(this).mapped().posting().descriptor = 0;
}

Parcel fetch(const Ticket& ticket) {
  constexpr const char* kStale =
      "the shared tensor's handle is stale: its process has ended, no longer has the tensor, or is "
      "on another machine or in another session";
  const std::wstring name = page_name(ticket);
  FileDescriptor file = owned(OpenFileMappingW(FILE_MAP_WRITE, FALSE, name.c_str()));
  if (!file && GetLastError() == ERROR_ACCESS_DENIED)
    invalid("the tensor was shared by a process of another user");
  if (!file) invalid("{}", kStale);
  const PostedPage page(std::move(file));
  const Posting& posting = page.posting();
  const FileDescriptor process = owned(
      OpenProcess(PROCESS_DUP_HANDLE | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, posting.process));
  if (!process && GetLastError() == ERROR_ACCESS_DENIED) fail_handover("OpenProcess");
  if (!process || start_of(handle_of(process)) != posting.process_start) invalid("{}", kStale);
  Parcel parcel{copy_from(handle_of(process), posting.descriptor), posting.note};
  // If it was withdrawn meanwhile, that number may have been another object's.
  if (!parcel.descriptor || posting.descriptor == 0) invalid("{}", kStale);
  return parcel;
}

FileDescriptor duplicate(int descriptor) {
  FileDescriptor copy = copy_from(GetCurrentProcess(), descriptor);
  if (!copy) fail_handover("DuplicateHandle");
  return copy;
}

}  // namespace anydev::rt
