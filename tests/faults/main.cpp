// anydev_fault_sweep [--verbose] [WORD | ~WORD]
//
// Sweeps the cases whose function has WORD in its name, those without it, or all of them, on the
// devices that ANYDEV_TEST_DEVICES names, or on all. libanydev must not be stripped.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <sstream>

#include "faults/fixture.h"
#include "faults/inject/image.h"
#include "faults/sharer.h"
#include "faults/sweep.h"
#include "support/devices.h"
#include "support/kernels.h"
#include "support/process.h"

namespace anydev::faults {

KernelSource step_source(const Device& dev) {
  return {test::source_for(dev, test::kStep), test::source_extension(dev),
          test::options_for(dev, test::kStep), test::kStep.name, test::kStep.signature};
}

namespace {

constexpr int kSkipped = 77;

/// These take Python's objects, and so need a Python process.
constexpr std::string_view kExemptPrefix = "anydev_python_";

bool covers_every_export() {
  const std::vector<std::string> exports = library_exports();
  bool complete = !exports.empty();
  for (const std::string& name : exports) {
    if (name.starts_with(kExemptPrefix) ||
        std::ranges::count(cases(), name, &Case::function) != 0) {
      continue;
    }
    std::printf("FAILED: libanydev exports %s, which has no case in the sweep\n", name.c_str());
    complete = false;
  }
  return complete;
}

/// The paths of LLVM's libraries in this process.
std::string loaded_compilers() {
  std::string paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* all) {
        if (test::mentions(library->dlpi_name, "/libLLVM|/libclang"))
          static_cast<std::string*>(all)->append(library->dlpi_name).append("\n");
        return 0;
      },
      &paths);
  return paths;
}

/// Asks a child, so that this process never starts a driver. It does load the compilers that the
/// drivers need, which would otherwise take most of the time of each new process.
std::vector<std::string> device_labels() {
  constexpr size_t kCapacity = 16384;
  auto* text = static_cast<char*>(shared_memory(kCapacity));
  const int status = in_child([&] {
    if (!test::report_devices()) return 1;
    std::string all;
    for (const Device& dev : test::tested_devices()) all += dev.label() + "\n";
    (all + loaded_compilers()).copy(text, kCapacity - 1);
    return 0;
  });
  if (status != 0) throw std::runtime_error("the devices cannot be listed");
  std::vector<std::string> labels;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find('/') == std::string::npos) {
      labels.push_back(line);
    } else {
      dlopen(line.c_str(), RTLD_NOW);
    }
  }
  return labels;
}

int run(std::string_view word, bool verbose) {
  const test::TemporaryFolder folder, cache_folder;
  const test::ScopedVariable temporary("TMPDIR", folder.path());
  const test::ScopedVariable cache("ANYDEV_CACHE_DIR", cache_folder.path() + "/cache");
  bool passed = covers_every_export();
  const std::vector<std::string> labels = device_labels();
  if (passed && labels.empty()) {
    std::puts("skipped: there is no device to test");
    return kSkipped;
  }

  std::vector<Case> chosen = cases();
  const bool leaves_out = word.starts_with('~');
  if (leaves_out) word.remove_prefix(1);
  std::erase_if(chosen, [&](const Case& swept) {
    return (std::string_view(swept.function).find(word) != std::string_view::npos) == leaves_out;
  });
  if (chosen.empty()) throw std::runtime_error("no function has that word in its name");
  std::ranges::stable_partition(chosen, [](const Case& swept) { return swept.is(kFirstUse); });

  watch_host_memory();
  watch_system_calls();
  for (const std::string& label : labels) {
    const Totals totals = sweep(label, chosen, verbose);
    std::printf("%s: %zu cases, %" PRIu64 " failure points (%" PRIu64 " host allocations, %" PRIu64
                " driver calls), tried %" PRIu64 " times; %" PRIu64 " cases failed\n",
                label.c_str(), chosen.size(), totals.host_points + totals.driver_points,
                totals.host_points, totals.driver_points, totals.failed_calls, totals.failed_cases);
    passed &= totals.failed_cases == 0;
    if (word.empty() || leaves_out) EXPECT(totals.host_points != 0 && totals.driver_points != 0);
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace anydev::faults

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::string_view word;
  bool verbose = false;
  for (const std::string_view argument : std::span(argv, argc).subspan(1)) {
    if (argument == "--verbose") {
      verbose = true;
    } else {
      word = argument;
    }
  }
  try {
    if (argc == 3 && argv[1] == anydev::faults::kShareFlag) return anydev::faults::share(argv[2]);
    return anydev::faults::run(word, verbose);
  } catch (const std::exception& error) {
    std::printf("FAILED: %s\n", error.what());
    return 1;
  }
}
