#include "faults/sharer.h"

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "faults/fixture.h"
#include "support/system.h"

namespace anydev::faults {

std::vector<std::byte> shared_by_another_process(const std::string& label) {
  std::array<int, 2> line{};
  EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line.data()) == 0);
  posix_spawn_file_actions_t actions{};
  EXPECT(posix_spawn_file_actions_init(&actions) == 0);
  EXPECT(posix_spawn_file_actions_adddup2(&actions, line[1], STDIN_FILENO) == 0);
  std::array words{test::own_program(), std::string(kShareFlag), label};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data()};
  EXPECT(posix_spawn(nullptr, arguments[0], &actions, nullptr, arguments.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(line[1]);

  std::vector<std::byte> handle(ANYDEV_MAX_SHARE_BYTES);
  const ssize_t size = read(line[0], handle.data(), handle.size());
  EXPECT(size > 0);
  handle.resize(size);
  return handle;
}

int share(const std::string& label) {
  const Tensor words = device(label).empty(kCount, ANYDEV_U32);
  words.fill(7U);
  std::vector<std::byte> handle = words.share();
  EXPECT(write(STDIN_FILENO, handle.data(), handle.size()) > 0);
  // It returns when the other end closes.
  return read(STDIN_FILENO, handle.data(), 1) == 0 ? 0 : 1;
}

}  // namespace anydev::faults
