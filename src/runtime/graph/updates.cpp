// Changing a graph's arguments. Everything is checked before anything changes.
#include "runtime/command/usable.h"
#include "runtime/graph/graph.h"
#include "runtime/object/device.h"

namespace anydev::rt {
namespace {

bool is_pointer(const Parameter& parameter) { return parameter.kind == ParameterKind::kPointer; }

/// The index of the parameter that takes a launch's `operand`-th pointer.
size_t parameter_of(const Kernel& kernel, size_t operand) {
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  return std::ranges::find(parameters, kernel.pointer_offsets()[operand], &Parameter::offset) -
         parameters.begin();
}

/// The operand, moved from within `from` to the same place in `to`.
Operand moved(const Operation& operation, size_t index, const Operand& from, const Tensor& to) {
  const Operand& old = operation.operands[index];
  if (operation.kind == Operation::Kind::kNative) {
    invalid("cannot rebind a tensor that a native call uses: its library has the old address");
  }
  const uint64_t within = place_of(old).begin - place_of(from).begin;
  if (within > from.size || old.size > from.size - within) {
    invalid(
        "cannot rebind: the graph uses a range that lies only partly in the old tensor; "
        "rebind the whole tensor that it is a view of");
  }
  if (may_write(old.access) && old.access != Access::kUnprovedRead) {
    to.destination("let the graph write");
  }
  Operand operand{to.buffer(), to.offset() + within, old.size, old.access};
  if (operation.kind == Operation::Kind::kFill && place_of(operand).begin % operation.width != 0) {
    invalid("cannot rebind a fill to the {}: it is not aligned to {} bytes", to, operation.width);
  }
  const size_t pointers = operation.kernel() ? operation.kernel()->signature().pointer_count : 0;
  const bool is_words = index == pointers && (operation.reads_grid || operation.is_fence());
  if (is_words && place_of(operand).begin % 4 != 0) {
    invalid("cannot rebind a flag or a grid to the {}: it is not aligned to 4 bytes", to);
  }
  if (index < pointers) {
    // The kernel checks it as it would any argument.
    const Kernel& kernel = *operation.kernel();
    const size_t parameter = parameter_of(kernel, index);
    DType dtype = kernel.signature().parameters[parameter].dtype;
    if (dtype.packed == 0) dtype = {ANYDEV_U8};
    const std::array shape{static_cast<int64_t>(old.size / (dtype.bits() / 8))};
    const Ref<Tensor> view = Tensor::describe(to.device(), {dtype, shape}, to.flags());
    view->place(share(*to.buffer()), operand.offset);
    const anydev_arg argument{ANYDEV_ARG_TENSOR, 0, static_cast<Object*>(view.get()), 0, 0};
    operand.access = kernel.pointer_argument(parameter, argument).access;
  }
  return operand;
}

/// The nodes of the command that node `index` is a part of, as the range [first, second).
std::pair<uint32_t, uint32_t> command_around(std::span<const GraphNode> nodes, uint32_t index) {
  const uint32_t last = index + nodes[index].to_group_end;
  return {nodes[last].first, last + 1};
}

/// A copy was planned for sides that lie apart, and any of its nodes may run before another.
void require_apart(std::span<const GraphNode> copy, const Operand& from, const Tensor& to) {
  uint64_t begin = from.size;
  uint64_t end = 0;
  std::vector<Operand> staying;
  for (const GraphNode& node : copy) {
    for (const Operand& operand : node.operation.get().operands) {
      if (overlap(operand, from)) {
        const uint64_t within = place_of(operand).begin - place_of(from).begin;
        begin = std::min(begin, within);
        end = std::max(end, within + operand.size);
      } else {
        staying.push_back(operand);
      }
    }
  }
  const Operand arriving{to.buffer(), to.offset() + begin, end - begin, Access::kRead};
  if (std::ranges::any_of(staying, [&](const Operand& other) { return overlap(other, arriving); }))
    invalid("cannot rebind to the {}: a copy's destination would overlap its source", to);
}

/// After a change of the node's operands.
void fence_if_undeclared(GraphNode& node, bool was_undeclared) noexcept {
  node.is_fence = node.operation.get().is_undeclared() && !node.ignores_undeclared &&
                  (node.is_fence || !was_undeclared);
}

}  // namespace

void Graph::rebind(const Tensor& from, const Tensor& to) {
  for (const Tensor* tensor : {&from, &to}) {
    if (&tensor->device() != &device()) {
      invalid("cannot rebind a {} in a graph of another device, {}", *tensor, device().label());
    }
    if (!tensor->is_contiguous()) invalid("cannot rebind the {}: it is not contiguous", *tensor);
  }
  if (from.dtype() != to.dtype() || from.nbytes() != to.nbytes()) {
    invalid("cannot rebind a {} to a {}: they must have the same dtype and size", from, to);
  }
  if (from.nbytes() == 0) return;
  if (from.buffer()->allocation == nullptr) from.buffer()->refuse_use();
  to.buffer()->require_live();

  const GraphBody::Lock lock(*body_);
  const std::span<GraphNode> nodes = body_->list.nodes();
  const Operand source = from.operand(Access::kRead);
  std::vector<std::pair<uint32_t, StoredOperation>> changes;
  const auto [begin, end] = node_range();
  for (const auto [index, i] : body_->operands.overlapping(nodes, source)) {
    if (index < begin || index >= end) continue;
    const Operation& operation = nodes[index].operation.get();
    if (changes.empty() || changes.back().first != index) changes.emplace_back(index, operation);
    changes.back().second.set_operand(i, moved(operation, i, source, to));
  }
  if (changes.empty()) invalid("cannot rebind the {}: the graph does not use it", from);
  uint32_t checked = 0;
  for (const auto& [index, changed] : changes) {
    const Operation& operation = changed.get();
    for (const Operand& operand : operation.operands) {
      if (operand.buffer == to.buffer()) require_usable(operation, operand);
    }
    const bool copies = operation.kind == Operation::Kind::kCopy ||
                        (operation.kernel() != nullptr && operation.kernel()->is_own());
    if (copies && index >= checked) {
      const auto [first, after] = command_around(nodes, index);
      require_apart(nodes.subspan(first, after - first), source, to);
      checked = after;
    }
    body_->launchable.will_change(nodes, index);
  }
  for (auto& [index, changed] : changes) {
    const std::span<const Operand> old = nodes[index].operation.get().operands;
    for (uint32_t i = 0; i < old.size(); ++i) {
      if (!overlap(old[i], source)) continue;
      body_->launchable.operand_moves(old[i], changed.get().operands[i]);
      body_->operands.move({index, i}, old[i], changed.get().operands[i]);
    }
    const bool was_undeclared = nodes[index].operation.get().is_undeclared();
    nodes[index].operation = std::move(changed);
    fence_if_undeclared(nodes[index], was_undeclared);
  }
}

void Node::set_arg(uint32_t index, const anydev_arg& arg) {
  const Kernel& kernel = require_kernel("set an argument of");
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  if (index >= parameters.size()) {
    kernel.refuse("argument {} is out of range: it takes {} arguments", index, parameters.size());
  }
  GraphBody& body = graph_->body();
  const GraphBody::Lock lock(body);
  GraphNode& node = body.list.nodes()[position_];
  const Operation& operation = node.operation.get();

  if (!is_pointer(parameters[index])) {
    std::array<std::byte, ANYDEV_MAX_PARAMETER_BYTES> packed;  // NOLINT(*-member-init)
    std::ranges::copy(operation.packed, packed.begin());
    kernel.value_argument(index, arg, packed.data());
    kernel.check(operation.geometry, packed.data());
    body.launchable.will_change(body.list.nodes(), position_);
    std::copy_n(packed.begin(), operation.packed.size(), node.operation.packed());
    return;
  }
  const Operand operand = kernel.pointer_argument(index, arg);
  if (operand.buffer != nullptr) require_usable(operation, operand);
  body.launchable.will_change(body.list.nodes(), position_);
  const bool was_undeclared = operation.is_undeclared();
  const auto pointer = std::count_if(parameters.begin(), parameters.begin() + index, is_pointer);
  body.launchable.operand_moves(operation.operands[pointer], operand);
  body.operands.move({position_, static_cast<uint32_t>(pointer)}, operation.operands[pointer],
                     operand);
  node.operation.set_operand(pointer, operand);
  fence_if_undeclared(node, was_undeclared);
}

void Node::set_grid(const Dim3& grid) {
  const Kernel& kernel = require_kernel("set the grid of");
  GraphBody& body = graph_->body();
  const GraphBody::Lock lock(body);
  StoredOperation& operation = body.list.nodes()[position_].operation;
  if (operation.get().reads_grid)
    kernel.refuse("this node reads its grid from a tensor; write or rebind that");
  Geometry geometry = operation.get().geometry;
  geometry.grid = grid;
  kernel.check(geometry, operation.packed());
  body.launchable.will_change(body.list.nodes(), position_);
  operation.set_grid(grid);
}

Kernel& Node::require_kernel(const char* action) const {
  if (!kernel_) invalid("cannot {} node {}: it is not a kernel launch", action, member_);
  return *kernel_;
}

}  // namespace anydev::rt
