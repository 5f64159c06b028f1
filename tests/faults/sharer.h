// A process of its own that shares a tensor. Only such a tensor reaches the driver's import.
#pragma once

#include <string>
#include <vector>

namespace anydev::faults {

inline constexpr std::string_view kShareFlag = "--share";

/// A handle of kCount words that hold 7. Their process lasts as long as this one.
std::vector<std::byte> shared_by_another_process(const std::string& label);
/// That process's main().
int share(const std::string& label);

}  // namespace anydev::faults
