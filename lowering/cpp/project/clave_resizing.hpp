// Buffers and launches that follow a model's open dimensions. Models can share this file.
#ifndef CLAVE_RESIZING_1_HPP
#define CLAVE_RESIZING_1_HPP

#include <map>

#include "clave_dimensions.hpp"
#include "clave_runtime.hpp"

namespace clave_runtime_1 {
inline namespace revision_2 {

class ResizableRuntime : public Runtime {
 public:
  using Runtime::launch;
  using Runtime::Runtime;

  ~ResizableRuntime() { drain(); }  // the table may still be on its way to the device

  // Memory that starts empty, for `grow`.
  cl_mem growing() { return add_block(1); }

  // Makes room for the largest of a block's tenants, once all their sizes are known. Its contents
  // are lost, but the memory plan gives it none before that.
  void grow(cl_mem block, std::initializer_list<Size> tenants) {
    Size needed = 0;
    for (Size bytes : tenants) needed = max(needed, bytes);
    const int64_t bytes = blocks_.at(block).bytes;
    if (!needed.is_known() || needed.value() <= bytes) return;
    // Sizes that creep up from run to run should not cost an allocation each.
    const auto most = static_cast<int64_t>(device.fact<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE));
    replace(block, add_block(std::max(needed.value(), std::min(bytes + bytes / 8, most))));
  }

  // The same for a cache, which keeps its contents, and grows by more since it grows all the time.
  void grow_keeping(cl_mem block, std::initializer_list<Size> tenants) {
    const int64_t needed = tenants.begin()->value(), bytes = blocks_.at(block).bytes;
    if (needed <= bytes) return;
    const cl_mem successor = add_block(std::max(needed, bytes + bytes / 2));
    copy(successor, block, bytes);
    finish();
    replace(block, successor);
  }

  // Kernels count in 32 bits, and a last tile counts a little past the end.
  static void check_extents(std::initializer_list<Size> extents) {
    const int64_t most = (int64_t{1} << 31) - (1 << 24);
    for (Size extent : extents)
      if (extent.is_known() && extent.value() > most)
        throw std::overflow_error("a tensor has " + std::to_string(extent.value()) +
                                  " elements; with open sizes the limit is " + std::to_string(most));
  }

  // Kernels read open sizes from this table. It has 0 for those that are not known yet.
  void write_table(cl_mem table, std::initializer_list<Size> sizes) {
    std::vector<cl_long> entries;
    for (Size size : sizes) entries.push_back(size.is_known() ? size.value() : 0);
    if (entries == table_) return;
    finish();  // the last write may still be reading the old entries
    table_.clear();
    write(table, entries.data(), entries.size() * sizeof(cl_long));
    table_ = std::move(entries);
  }

  Measured read_size(cl_mem count, const std::string& place) {
    int64_t value = 0;
    read(&value, count, sizeof value);
    finish();
    return {value, place + " " + std::to_string(value)};
  }

  Launch bind(const char* name, size_t groups, size_t group_size, std::vector<cl_int> numbers,
              std::vector<cl_mem> buffers) {
    Launch bound = Runtime::bind(name, groups, group_size, numbers, buffers);
    for (size_t n = 0; n < buffers.size(); n++)
      if (const auto block = blocks_.find(buffers[n]); block != blocks_.end())
        block->second.users.emplace_back(bound.kernel.get(), numbers.size() + n);
    return bound;
  }

  static void set_argument(const Launch& what, cl_uint position, Size size) {
    const auto number = static_cast<cl_int>(size.value());
    check(clSetKernelArg(what.kernel.get(), position, sizeof number, &number), "resizing a launch");
  }

  void launch(Launch& what, Size groups) {
    what.items = groups.value() * what.group_size;
    if (what.items) launch(what);
  }

  std::vector<cl_mem> buffer;
  std::vector<Launch> launches;

 private:
  struct Block {
    Owned<cl_mem> memory;
    int64_t bytes;
    std::vector<std::pair<cl_kernel, cl_uint>> users;  // with the position of the argument
  };

  cl_mem add_block(int64_t bytes) {
    auto memory = create("allocating " + std::to_string(bytes) + " bytes", clCreateBuffer, context(),
                         CL_MEM_READ_WRITE, bytes, nullptr);
    const cl_mem handle = memory.get();
    blocks_[handle] = {std::move(memory), bytes, {}};
    return handle;
  }

  void replace(cl_mem old, cl_mem successor) {
    auto& users = blocks_.at(successor).users = blocks_.at(old).users;
    for (const auto& [kernel, position] : users)
      check(clSetKernelArg(kernel, position, sizeof successor, &successor), "resizing a buffer");
    std::replace(buffer.begin(), buffer.end(), old, successor);
    blocks_.erase(old);
  }

  std::map<cl_mem, Block> blocks_;
  std::vector<cl_long> table_;
};

}  // namespace revision_2
}  // namespace clave_runtime_1

#endif
