// A graph's commands as they were added. Children are flattened into it, each between two joins.
#pragma once

#include "runtime/command/operation.h"

namespace anydev::rt {

enum class Order : uint8_t {
  kData = ANYDEV_ORDER_DATA,
  kRecorded = ANYDEV_ORDER_RECORDED,
  kExplicit = ANYDEV_ORDER_EXPLICIT,
};

struct GraphNode {
  enum class Role : uint8_t {
    kCommand,
    /// A join that users do not see.
    kHidden,
    /// The closing join of one command that took several.
    kGroup,
    /// The closing join of a child graph.
    kChild,
  };

  StoredOperation operation;
  /// Earlier nodes that it waits for, whatever the data.
  std::vector<uint32_t> after;
  /// The opening join, for a closing one; otherwise the node itself.
  uint32_t first = 0;
  /// How many nodes back the command directly ahead of it on its stream is; 0 for none.
  uint32_t behind = 0;
  /// How many nodes on the closing join of its group is; 0 for a command that is one node.
  uint32_t to_group_end = 0;
  Role role = Role::kCommand;
  /// Of the children within a child.
  uint8_t depth = 0;
  /// In explicit order, undeclared accesses make no edges.
  bool ignores_undeclared = false;
  /// An update made it undeclared, so it counts as Operation::is_fence().
  bool is_fence = false;
  /// It was updated since the plan was made.
  bool changed = false;
};

/// What the next command of one stream follows. Commands with declared accesses wait only for the
/// last one that kept its place; such a one waits for everything.
struct Lane {
  std::vector<uint32_t> barrier;
  std::vector<uint32_t> since;
  /// The latest command, unless an event has been recorded or waited for since.
  std::optional<uint32_t> ahead = std::nullopt;
};

/// An event from outside the capture, which launches come after.
struct Prerequisite {
  Point point;
  Ref<Marker> marker;
};

/// Nodes to be added as one member. Their indices count from 0.
struct Fragment {
  /// One node for one operation, and a group for several.
  static Fragment of(std::span<const Operation> operations);
  /// A copy of nodes [begin, end) as a child, with workspace of its own.
  static Fragment child(std::span<const GraphNode> nodes, uint32_t begin, uint32_t end);

  /// Makes a child the body of `test`, which is a while or an if.
  void run_under(const Operation& test);

  std::vector<GraphNode> nodes;
  std::vector<Prerequisite> prerequisites;
};

/// Every change is all or nothing.
class NodeList {
 public:
  explicit NodeList(Order order) : order_(order) {}

  std::span<GraphNode> nodes() noexcept { return nodes_; }
  uint32_t size() const noexcept { return static_cast<uint32_t>(nodes_.size()); }
  /// The nodes that users added, a child or a group by its closing join.
  std::span<const uint32_t> members() const noexcept { return members_; }
  /// The same for the child that `closing` ends.
  std::vector<uint32_t> members_of(uint32_t closing) const;

  void require_room(size_t count) const;
  void append(Lane& lane, std::vector<GraphNode> fragment);
  /// Adds a hidden join that holds memory which commands reach by its address. Launches count as
  /// uses of it, but it makes no edge.
  void keep(const Operand& operand);
  /// Makes the lane cheap to copy.
  void compact(Lane& lane);
  void merge(Lane& lane, const Lane& other);

 private:
  void fold(std::vector<uint32_t>& indices, size_t most);

  Order order_;
  std::vector<GraphNode> nodes_;
  std::vector<uint32_t> members_;
};

}  // namespace anydev::rt
