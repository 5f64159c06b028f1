#include "runtime/graph/node_list.h"

#include <unordered_map>

#include "runtime/command/callback.h"
#include "runtime/memory/tensor.h"

namespace anydev::rt {
namespace {

/// Lists of nodes longer than this become one join, which keeps the number of edges linear.
constexpr size_t kMostDirectEdges = 8;

template <class T>
void make_room(std::vector<T>& items, size_t more) {
  if (items.size() + more > items.capacity())
    items.reserve(std::max(2 * items.size(), items.size() + more));
}

GraphNode join(size_t first, GraphNode::Role role) {
  GraphNode node;
  node.first = static_cast<uint32_t>(first);
  node.role = role;
  return node;
}

/// Given an opening join and the nodes within, ties them to it and adds the closing join.
void close_group(std::vector<GraphNode>& nodes, GraphNode::Role role) {
  GraphNode closing = join(0, role);
  std::vector<bool> has_successor(nodes.size());
  for (size_t i = 1; i < nodes.size(); ++i) {
    if (nodes[i].after.empty()) nodes[i].after.push_back(0);
    for (const uint32_t before : nodes[i].after) has_successor[before] = true;
    closing.depth = std::max(closing.depth, nodes[i].depth);
  }
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    if (!has_successor[i]) closing.after.push_back(i);
  }
  if (role == GraphNode::Role::kChild && ++closing.depth > ANYDEV_MAX_GRAPH_DEPTH) {
    invalid("child graphs would nest deeper than the limit of {}", ANYDEV_MAX_GRAPH_DEPTH);
  }
  nodes.push_back(std::move(closing));
}

/// Adds `by`, which may wrap around, to every index in the node.
void shift(GraphNode& node, uint32_t by) noexcept {
  node.first += by;
  for (uint32_t& before : node.after) before += by;
}

/// Whether each copy of a graph needs its own.
bool is_scratch(const Buffer& buffer) {
  return buffer.allocation == nullptr || (buffer.is_workspace && buffer.is_pinned);
}

Ref<Buffer> scratch_like(const Buffer& buffer) {
  if (!buffer.is_pinned) return make_ref<CapturedBuffer>(buffer.device(), buffer.size, nullptr);
  const std::array shape{static_cast<int64_t>(buffer.asked_bytes)};
  const auto pinned = Tensor::allocate(buffer.device(), {ANYDEV_U8}, shape, MemoryKind::kPinned);
  pinned->settle(nullptr);
  pinned->buffer()->is_workspace = true;
  return share(*pinned->buffer());
}

/// Lets a callback of the runtime's own follow its operands.
void follow_operands(StoredOperation& stored) {
  Operation call = stored.get();
  if (call.kind != Operation::Kind::kHostCall) return;
  const auto& original = static_cast<const Callback&>(*call.owner);
  if (original.for_operands == nullptr) return;
  const Ref<Callback> own = original.for_operands(original, call.operands);
  call.owner = own.get();
  stored = StoredOperation(call);
}

std::vector<uint32_t> set_union(std::vector<uint32_t> first, std::span<const uint32_t> second) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  first.erase(std::unique(first.begin(), first.end()), first.end());
  return first;
}

}  // namespace

Fragment Fragment::of(std::span<const Operation> operations) {
  Fragment fragment;
  if (operations.size() > 1) fragment.nodes.push_back(join(0, GraphNode::Role::kHidden));
  for (const Operation& operation : operations) {
    GraphNode& node = fragment.nodes.emplace_back();
    node.operation = StoredOperation(operation);
    node.first = static_cast<uint32_t>(fragment.nodes.size() - 1);
    if (node.first != 0)
      node.to_group_end = static_cast<uint32_t>(operations.size()) + 1 - node.first;
  }
  if (operations.size() > 1) close_group(fragment.nodes, GraphNode::Role::kGroup);
  return fragment;
}

Fragment Fragment::child(std::span<const GraphNode> nodes, uint32_t begin, uint32_t end) {
  Fragment fragment;
  fragment.nodes.reserve(end - begin + 2);
  fragment.nodes.push_back(join(0, GraphNode::Role::kHidden));
  std::unordered_map<const Buffer*, Ref<Buffer>> workspace;
  for (const GraphNode& original : nodes.subspan(begin, end - begin)) {
    GraphNode& node = fragment.nodes.emplace_back(original);
    // The nodes of an embedded child refer to its opening join, which lands on ours.
    shift(node, 1 - begin);
    node.changed = false;
    const std::span<const Operand> operands = original.operation.get().operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      Operand operand = operands[i];
      if (operand.buffer == nullptr || !is_scratch(*operand.buffer)) continue;
      Ref<Buffer>& own = workspace[operand.buffer];
      if (!own) own = scratch_like(*operand.buffer);
      operand.buffer = own.get();
      node.operation.set_operand(i, operand);
    }
    follow_operands(node.operation);
  }
  close_group(fragment.nodes, GraphNode::Role::kChild);
  return fragment;
}

void Fragment::run_under(const Operation& test) {
  Operation end;
  end.kind = Operation::Kind::kEnd;
  nodes.front().operation = StoredOperation(test);
  nodes.back().operation = StoredOperation(end);
}

std::vector<uint32_t> NodeList::members_of(uint32_t closing) const {
  std::vector<uint32_t> members;
  for (uint32_t i = closing - 1; i > nodes_[closing].first; i = nodes_[i].first - 1) {
    if (nodes_[i].role != GraphNode::Role::kHidden) members.push_back(i);
  }
  std::ranges::reverse(members);
  return members;
}

void NodeList::require_room(size_t count) const {
  if (nodes_.size() + count <= ANYDEV_MAX_GRAPH_NODES) return;
  invalid("the graph would have more than the limit of {} nodes, those of its children included",
          ANYDEV_MAX_GRAPH_NODES);
}

void NodeList::append(Lane& lane, std::vector<GraphNode> fragment) {
  require_room(fragment.size());
  const auto is_undeclared = [](const GraphNode& node) {
    return node.operation.get().is_undeclared();
  };
  const bool keeps_place = order_ == Order::kRecorded ||
                           (order_ == Order::kData && std::ranges::any_of(fragment, is_undeclared));
  for (GraphNode& node : fragment) shift(node, size());
  if (fragment.size() == 1) fragment[0].ignores_undeclared = order_ == Order::kExplicit;
  fragment[0].after = keeps_place ? set_union(lane.barrier, lane.since) : lane.barrier;
  if (lane.ahead) fragment[0].behind = size() - *lane.ahead;
  make_room(nodes_, fragment.size());
  make_room(members_, 1);
  make_room(lane.barrier, 1);
  make_room(lane.since, 1);

  std::ranges::move(fragment, std::back_inserter(nodes_));
  members_.push_back(size() - 1);
  lane.ahead = size() - 1;
  if (keeps_place) {
    lane.barrier.assign(1, size() - 1);
    lane.since.clear();
  } else if (order_ == Order::kData) {
    lane.since.push_back(size() - 1);
  }
}

void NodeList::keep(const Operand& operand) {
  require_room(1);
  Operation holder;
  holder.operands = {&operand, 1};
  GraphNode node = join(size(), GraphNode::Role::kHidden);
  node.operation = StoredOperation(holder);
  nodes_.push_back(std::move(node));
}

void NodeList::compact(Lane& lane) {
  lane.ahead.reset();
  fold(lane.barrier, kMostDirectEdges);
  fold(lane.since, kMostDirectEdges);
}

void NodeList::merge(Lane& lane, const Lane& other) {
  compact(lane);
  Lane merged{set_union(lane.barrier, other.barrier), set_union(lane.since, other.since)};
  compact(merged);
  lane = std::move(merged);
}

void NodeList::fold(std::vector<uint32_t>& indices, size_t most) {
  if (indices.size() <= most) return;
  GraphNode node = join(size(), GraphNode::Role::kHidden);
  node.after = indices;
  nodes_.push_back(std::move(node));
  indices.assign(1, size() - 1);
}

}  // namespace anydev::rt
