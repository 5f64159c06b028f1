// Shaders that meet a fault of the driver's compiler, and the process in which they meet it.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <set>
#include <thread>

#include "common.h"

namespace anydev::test::trial_tests {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTimeout = "ANYDEV_WEBGPU_TRIAL_TIMEOUT";

/// The compiler aborts on it as it writes SPIR-V.
const std::string kAborting = wgsl("y[0] = u32(firstLeadingBit(u64(y[1])));");

const std::string kStalling = wgsl("y[0] = a[y[1]];", "const a = array<u32, 100000000>();");

/// Every number gives another shader.
bool stores(const Device& dev, uint32_t number) {
  return result_of(dev, dev.compile(wgsl("y[0] = " + std::to_string(number) + ";"))) == number;
}

/// This process's trial processes, zombies included.
std::vector<pid_t> trial_processes() {
  std::vector<pid_t> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t id = 0;
    pid_t parent = 0;
    std::string name;
    std::string state;
    std::ifstream(entry.path() / "stat") >> id >> name >> state >> parent;
    if (name == "(anydev-trial)" && parent == getpid()) found.push_back(id);
  }
  return found;
}

bool trial_processes_end() {
  for (int i = 0; i < 600 && !trial_processes().empty(); ++i) std::this_thread::sleep_for(100ms);
  return trial_processes().empty();
}

/// As a sandbox would, for this thread and all that it starts.
void forbid(uint32_t system_call) {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
         "a system call can be forbidden");
}

std::set<std::string> open_pipes() {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (entry.is_fifo()) paths.insert(entry.path());
  }
  return paths;
}

/// Makes the shaders of one test new.
struct ColdCache {
  TemporaryFolder folder;
  ScopedVariable variable{"ANYDEV_CACHE_DIR", folder.path()};
};

WEBGPU_TEST("a shader on which the compiler aborts is a compile error", "[errors][trial]") {
  SKIP_WITHOUT("i64");
  // A failure is not remembered as a pass.
  for (int round = 0; round < 2; ++round) {
    CHECK_ERROR(result_of(dev, dev.compile(kAborting)), kCompileError, "kernel 'k'", "signal 6",
                "panicked at", "back/spv");
  }
  CHECK_ERROR(result_of(dev, dev.compile(wgsl("y[0] = u32(countLeadingZeros(i64(y[1])));"))),
              kCompileError, "panicked at");
  CHECK(stores(dev, 1));
}

WEBGPU_TEST("a shader that would lose the device is a compile error", "[errors][trial]") {
  // The correction of such a vector does not follow so many aliases.
  std::string types = "struct S { m: vec3f } alias V0 = vec4f;";
  for (int i = 1; i <= 70; ++i) {
    types += "alias V" + std::to_string(i) + " = V" + std::to_string(i - 1) + ";";
  }
  const Module module = dev.compile(wgsl("var v = V70(S().m, 1); y[0] = u32(v[y[1]]);", types));
  CHECK_ERROR(result_of(dev, module), kCompileError, "kernel 'k'", "part of a zero value");
  CHECK(stores(dev, 2));
}

WEBGPU_TEST("a shader that stalls the compiler is a compile error", "[errors][trial]") {
  SKIP_UNLESS(dev.kind() == ANYDEV_KIND_SOFTWARE, "other drivers may finish");
  const Module module = dev.compile(kStalling);
  {
    const ScopedVariable timeout(kTimeout, "1");
    CHECK_ERROR(result_of(dev, module), kCompileError, "not finished after 1 s", kTimeout);
  }
  CHECK(trial_processes().empty());
  CHECK(stores(dev, 3));
}

WEBGPU_TEST("each kernel of a module has its own trial", "[errors][trial]") {
  SKIP_WITHOUT("i64");
  const Module module = dev.compile(
      wgsl("y[0] = 4;",
           "@compute @workgroup_size(1) fn bad() { y[0] = u32(firstLeadingBit(u64(y[1]))); }"));
  CHECK(result_of(dev, module) == 4);
  CHECK_ERROR(module.kernel("bad", "u32*"), kCompileError, "kernel 'bad'", "panicked at");
}

WEBGPU_TEST("threads get the verdicts on their own shaders", "[trial]") {
  SKIP_WITHOUT("i64");
  const ColdCache cache;
  std::array<std::future<bool>, 8> good;
  for (uint32_t i = 0; i < good.size(); ++i) {
    good.at(i) = std::async(std::launch::async, [&dev, i] { return stores(dev, i); });
  }
  CHECK_ERROR(result_of(dev, dev.compile(kAborting)), kCompileError, "panicked at");
  for (std::future<bool>& verdict : good) CHECK(verdict.get());
}

const Scenario kOneProcess("trial-process", [](const std::string& label) {
  const ColdCache cache;
  const Device dev = device(label);
  filled(dev, 4, 7);
  expect(trial_processes().empty(), "anydev's own kernels need no trial");
  std::thread([&] { stores(dev, 1); }).join();
  const std::vector<pid_t> first = trial_processes();
  expect(first.size() == 1, "it outlives the thread that needed it");
  expect(stores(dev, 2) && trial_processes() == first, "it serves the next shader too");
  kill(first[0], SIGKILL);
  expect(stores(dev, 3), "its end is not blamed on the next shader");
  expect(trial_processes().size() == 1 && trial_processes_end(), "it ends when it is idle");

  expect(stores(dev, 1) && trial_processes().empty(), "a pass is remembered");
  const Module module = dev.compile(wgsl("y[0] = n;", "@id(0) override n = 1u;"));
  result_of(dev, module);
  const size_t entries = cache.folder.files().size();
  const anydev_constant other{.id = 0, .padding = 0, .value = anydev_arg_int(5)};
  expect(result_of(dev, module, {&other, 1}) == 5 && cache.folder.files().size() == entries + 1,
         "other constants have another trial");
  expect(trial_processes().size() == 1, "it is back");
  shutdown();
  expect(trial_processes().empty(), "shutdown ends and reaps it");
});

WEBGPU_TEST("one process serves new shaders and old ones need none", "[trial]") {
  CHECK_SCENARIO(kOneProcess);
}

const Scenario kWithout("trial-absent", [](const std::string& label) {
  const ColdCache cache;
  const Device dev = device(label);
  {
    const ScopedVariable off(kTimeout, "0");
    expect(stores(dev, 1) && trial_processes().empty(), "0 switches trials off");
  }
  {
    const ScopedVariable nonsense(kTimeout, "soon");
    expect_error([&] { stores(dev, 1); }, Code::kInvalidArgument, kTimeout);
  }
  const size_t entries = cache.folder.files().size();
  forbid(SYS_execveat);
  expect(stores(dev, 1) && trial_processes().empty(), "a forbidden process is done without");
  expect(cache.folder.files().size() == entries, "what had no trial has not passed one");
});

WEBGPU_TEST("shaders load without trials", "[trial]") { CHECK_SCENARIO(kWithout); }

const Scenario kSetbacks("trial-setbacks", [](const std::string& label) {
  const ColdCache cache;
  const Device dev = device(label);
  {
    const ScopedVariable drivers("VK_ICD_FILENAMES", "/dev/null");
    const ScopedVariable newer_name("VK_DRIVER_FILES", "/dev/null");
    for (const char* words : {"finds no adapter", "ANYDEV_WEBGPU_TRIAL_TIMEOUT=0"}) {
      expect_error([&] { stores(dev, 1); }, Code::kUnavailable, words);
    }
  }
  const TemporaryFolder kills;
  const ScopedVariable variable(spy::kKillsVariable, kills.path());
  for (const char* name : {"open-1", "open-2"}) kills.write(name, "");
  expect_error([&] { stores(dev, 1); }, Code::kUnavailable, "signal 9");
  for (const char* name : {"build-1", "build-2"}) kills.write(name, "");
  expect_error([&] { stores(dev, 1); }, Code::kOutOfMemory, "killed twice");
  for (const char* name : {"open-1", "build-1"}) kills.write(name, "");
  expect(stores(dev, 2) && kills.files().empty(), "one failure of each kind is overcome");
  expect(trial_processes().size() == 1, "trials go on");
});

WEBGPU_TEST("a process that fails to start or is killed gets one more chance", "[trial]") {
  CHECK_SCENARIO(kSetbacks);
}

const Scenario kHeldPipes("trial-held-pipes", [](const std::string& label) {
  const ColdCache cache;
  const Device dev = device(label);
  const std::set<std::string> before = open_pipes();
  expect(stores(dev, 1), "a shader runs");
  // As a fork does that comes while the process starts.
  for (const std::string& path : open_pipes()) {
    expect(before.contains(path) || open(path.c_str(), O_WRONLY) >= 0, "a pipe can be held open");
  }
  kill(trial_processes().at(0), SIGKILL);
  expect(stores(dev, 2), "the end of the process is noticed");
});

WEBGPU_TEST("trials go on if a fork holds their pipes open", "[trial]") {
  CHECK_SCENARIO(kHeldPipes);
}

const Scenario kUnkillable("trial-unkillable", [](const std::string& label) {
  const Device dev = device(label);
  const Module module = dev.compile(kStalling);
  forbid(SYS_kill);
  const ScopedVariable timeout(kTimeout, "1");
  expect_error([&] { result_of(dev, module); }, Code::kCompileError, "not finished after 1 s");
  expect(trial_processes().empty(), "it has ended");
});

WEBGPU_TEST("a stalled process that cannot be killed ends itself", "[trial]") {
  SKIP_UNLESS(dev.kind() == ANYDEV_KIND_SOFTWARE, "other drivers may finish");
  CHECK_SCENARIO(kUnkillable);
}

WEBGPU_TEST("a launch waits for no trial", "[trial]") {
  const Module module = dev.compile(
      wgsl("y[0] = x[1] + 1;", "@group(0) @binding(1) var<storage, read> x: array<u32>;"));
  const Kernel kernel = module.kernel("k", "u32*, in u32*");
  const Tensor both = filled(dev, 2, 7);
  const ColdCache cache;
  kernel.launch({1, 1}, both, both);
  CHECK(words_of(both)[0] == 8);
  CHECK(cache.folder.files().empty());
}

const Scenario kOddHost("trial-odd-host", [](const std::string& label) {
  const ColdCache cache;
  const Device dev = device(label);
  static bool forked = false;
  pthread_atfork([] { forked = true; }, nullptr, nullptr);
  std::signal(SIGCHLD, SIG_IGN);
  std::array<int, 2> ends{};
  expect(pipe2(ends.data(), O_NONBLOCK) == 0, "a pipe can be made");
#ifdef SYS_close_range
  forbid(SYS_close_range);
#endif
  close(STDIN_FILENO);
  close(STDOUT_FILENO);

  expect_error([&] { result_of(dev, dev.compile(kAborting)); }, Code::kCompileError, "panicked at");
  expect(stores(dev, 1) && trial_processes().size() == 1, "trials go on");
  close(ends[1]);
  char byte = 0;
  expect(read(ends[0], &byte, 1) == 0, "the process holds none of our descriptors");
  expect(!forked && std::signal(SIGCHLD, SIG_DFL) == SIG_IGN, "our handlers are left alone");
});

WEBGPU_TEST("trials suit a program that ignores children and has no streams", "[trial]") {
  SKIP_WITHOUT("i64");
  CHECK_SCENARIO(kOddHost);
}

const Scenario kOrphan("trial-orphan", [](const std::string& label) {
  const ColdCache cache;
  expect(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "orphans can come to us");
  expect_in_fork([&] {
    device(label).compile(wgsl("y[0] = 1;"));
    // Running, it might see the end of its input before the signal.
    for (const pid_t trial : trial_processes()) kill(trial, SIGSTOP);
  });
  int status = 0;
  expect(wait(&status) > 0, "there was a trial process");
  expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "it was killed as its parent ended");
});

WEBGPU_TEST("the trial process ends with its parent", "[trial]") { CHECK_SCENARIO(kOrphan); }

}  // namespace
}  // namespace anydev::test::trial_tests
