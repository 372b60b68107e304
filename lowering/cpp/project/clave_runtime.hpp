// What every model that Clave exports needs from OpenCL. Models can share this file.
#ifndef CLAVE_RUNTIME_1_HPP
#define CLAVE_RUNTIME_1_HPP

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#ifdef __APPLE__
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>
#endif
#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace clave_runtime_1 {
// Models that were exported with other revisions of these files link beside this one.
inline namespace revision_2 {

inline void check(cl_int status, const std::string& doing) {
  if (status != CL_SUCCESS)
    throw std::runtime_error("OpenCL error " + std::to_string(status) + " while " + doing);
}

struct Release {
  void operator()(cl_context x) const { clReleaseContext(x); }
  void operator()(cl_command_queue x) const { clReleaseCommandQueue(x); }
  void operator()(cl_program x) const { clReleaseProgram(x); }
  void operator()(cl_kernel x) const { clReleaseKernel(x); }
  void operator()(cl_mem x) const { clReleaseMemObject(x); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

template <class Create, class... Arguments>
auto create(const std::string& doing, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto handle = function(arguments..., &status);
  check(status, doing);
  return Owned<decltype(handle)>(handle);
}

template <class Handle>
Owned<Handle> retained(cl_int(CL_API_CALL* retain)(Handle), Handle handle) {
  if (handle) check(retain(handle), "sharing a model");
  return Owned<Handle>(handle);
}

template <class Query, class... Arguments>
std::string text(Query query, Arguments... arguments) {
  size_t size = 0;
  check(query(arguments..., 0, nullptr, &size), "asking the driver");
  std::string result(size, '\0');
  check(query(arguments..., size, result.data(), nullptr), "asking the driver");
  return result.c_str();
}

inline bool contains(std::string whole, std::string part) {
  for (std::string* each : {&whole, &part})
    for (char& c : *each) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return whole.find(part) != std::string::npos;
}

// What the kernels were made for.
struct Needs {
  std::string device;
  bool prefers_gpu;
  std::vector<std::string> features;
  size_t group_size, local_bytes, largest_buffer;
};

class Device {
 public:
  Device(cl_platform_id platform, cl_device_id id)
      : id(id),
        driver(text(clGetPlatformInfo, platform, CL_PLATFORM_NAME)),
        name(text(clGetDeviceInfo, id, CL_DEVICE_NAME) + " (" + driver + " " +
             text(clGetDeviceInfo, id, CL_DRIVER_VERSION) + ")") {}

  template <class T>
  T fact(cl_device_info which) const {
    T value{};
    check(clGetDeviceInfo(id, which, sizeof value, &value, nullptr), "asking the driver");
    return value;
  }

  bool is_cpu() const { return fact<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU; }

  // Empty if it can run the model.
  std::string shortfall(const Needs& needs) const {
    for (const auto& feature : needs.features)
      if (!has(feature)) return "the feature " + feature;
    if (needs.group_size > fact<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE))
      return "work-groups of " + std::to_string(needs.group_size);
    // NVIDIA's driver reports less than a kernel can declare.
    if (needs.local_bytes > fact<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE) && !has("mma"))
      return std::to_string(needs.local_bytes) + " bytes of local memory";
    const std::string version = text(clGetDeviceInfo, id, CL_DRIVER_VERSION).substr(0, 2);
    const bool has_barriers = needs.local_bytes && needs.group_size > 1;
    if (has_barriers && is_pocl() && (version == "5." || version == "6."))
      return "correct barriers, which PoCL 5 and 6 build wrongly";
    if (needs.largest_buffer > fact<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE))
      return "a buffer of " + std::to_string(needs.largest_buffer) + " bytes";
    return "";
  }

  cl_device_id id;
  std::string driver, name;

 private:
  bool is_pocl() const { return is_cpu() && contains(driver, "Portable Computing Language"); }

  bool has(const std::string& feature) const {
    const std::string extensions = text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
    const cl_device_info compute_capability_major = 0x4000;
    const bool is_nvidia = contains(extensions, "cl_nv_device_attribute_query");
    const cl_uint major = is_nvidia ? fact<cl_uint>(compute_capability_major) : 0;
    if (feature == "float64") return contains(extensions, "cl_khr_fp64");
    if (feature == "khr_dot") return contains(extensions, "cl_khr_integer_dot_product");
    if (feature == "khr_shuffle") return contains(extensions, "cl_khr_subgroup_shuffle");
    if (feature == "intel_shuffle") return contains(extensions, "cl_intel_subgroups");
    if (feature == "dpas") return contains(extensions, "cl_intel_subgroup_matrix_multiply");
    if (feature == "amd_shuffle" || feature == "amd_dot") return contains(name, "gfx");
    if (feature == "wmma") return contains(name, "gfx11") || contains(name, "gfx12");
    const cl_uint minor = is_nvidia ? fact<cl_uint>(compute_capability_major + 1) : 0;
    if (feature == "dp4a") return 10 * major + minor >= 61;
    if (feature == "chains") return is_pocl();
    if (feature == "ptx" || feature == "shuffle") return major >= 5;
    if (feature == "async_copy" || feature == "mma" || feature == "resident") return major >= 8;
    if (feature == "wgmma") return major == 9;
#if defined(__x86_64__) && defined(__GNUC__)
    if (feature == "x86") return is_pocl() && __builtin_cpu_supports("avx2");
    if (feature == "int8_dot") return is_pocl() && __builtin_cpu_supports("avx512vnni");
    if (feature == "bf16_dot") return is_pocl() && __builtin_cpu_supports("avx512bf16");
    if (feature == "avx_vnni") {
      unsigned a = 0, b = 0, c = 0, d = 0;
      return is_pocl() && __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
    }
#elif defined(__aarch64__) && defined(__linux__)
    if (feature == "neon_dot") return is_pocl() && (getauxval(AT_HWCAP) >> 20 & 1);
    if (feature == "neon_i8mm") return is_pocl() && (getauxval(AT_HWCAP2) >> 13 & 1);
#endif
    return false;
  }
};

#ifdef __linux__
// PoCL is much faster with pinned threads, but pins them to cores 0, 1, ... regardless. It reads
// the variable while its devices are first listed, and child processes should not inherit it.
class PinningThreads {
 public:
  PinningThreads() {
    cpu_set_t cores;
    is_set_ = !std::getenv("POCL_AFFINITY") && !sched_getaffinity(0, sizeof cores, &cores) &&
              CPU_COUNT(&cores) == sysconf(_SC_NPROCESSORS_ONLN) && !setenv("POCL_AFFINITY", "1", 0);
  }
  ~PinningThreads() {
    if (is_set_) unsetenv("POCL_AFFINITY");
  }

 private:
  bool is_set_;
};
#endif

// GPUs come first.
inline std::vector<Device> start_devices() {
#ifdef __linux__
  const PinningThreads pinning;
  // PoCL reads this one at each kernel's first launch, and would otherwise compile that again.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
#endif
  const cl_uint most = 64;
  cl_platform_id platforms[most];
  cl_uint platform_count = 0;
  std::vector<Device> devices;
  if (clGetPlatformIDs(most, platforms, &platform_count) != CL_SUCCESS) return devices;
  for (cl_uint p = 0; p < std::min(platform_count, most); p++) {
    cl_device_id ids[most];
    cl_uint count = 0;
    const cl_device_type kinds = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
    if (clGetDeviceIDs(platforms[p], kinds, most, ids, &count) != CL_SUCCESS) continue;
    for (cl_uint d = 0; d < std::min(count, most); d++) devices.emplace_back(platforms[p], ids[d]);
  }
  std::stable_partition(devices.begin(), devices.end(), [](auto& d) { return !d.is_cpu(); });
  return devices;
}

// Once, since the environment must not change while other threads run.
inline const std::vector<Device>& list_devices() {
  static const std::vector<Device> devices = start_devices();
  return devices;
}

// CLAVE_DEVICE is an index or part of a name. Without it, the device of the export is preferred.
inline Device choose_device(const Needs& needs) {
  const char* variable = std::getenv("CLAVE_DEVICE");
  const std::string wanted = variable ? variable : "";
  const bool is_index = wanted.size() < 3 && wanted.find_first_not_of("0123456789") == wanted.npos;
  const auto rank = [&](const Device& device) {
    return 2 * (device.name == needs.device) + (device.is_cpu() != needs.prefers_gpu);
  };
  const std::vector<Device> devices = list_devices();
  const Device* best = nullptr;
  std::string reasons;
  for (size_t n = 0; n < devices.size(); n++) {
    const Device& device = devices[n];
    const bool is_named = contains(device.name, wanted) ||
                          contains(text(clGetDeviceInfo, device.id, CL_DEVICE_VERSION), wanted);
    const bool matches = is_index ? wanted.empty() || wanted == std::to_string(n) : is_named;
    const std::string lack = device.shortfall(needs);
    if (matches && lack.empty() && (!best || rank(device) > rank(*best))) best = &device;
    reasons += "; " + device.name + (matches ? " lacks " + lack : " is not CLAVE_DEVICE");
  }
  if (!best)
    throw std::runtime_error("no OpenCL device can run this model, which was exported for " +
                             needs.device + reasons);
  return *best;
}

// The constants of a model, in a file or in memory. They start with their own digest.
class Weights {
 public:
  Weights(const std::string& path, const std::string& digest)
      : path_(path), file_(path, std::ios::binary) {
    if (!file_) throw std::runtime_error("cannot open the weights " + path);
    if (digest != std::string(at(0, digest.size()), digest.size()))
      throw std::runtime_error(path + " holds the weights of another model");
  }

  explicit Weights(const char* embedded) : embedded_(embedded) {}

  const char* at(size_t offset, size_t size) {
    if (embedded_) return embedded_ + offset;
    held_.resize(size);
    file_.seekg(static_cast<std::streamoff>(offset));
    if (!file_.read(held_.data(), static_cast<std::streamsize>(size)))
      throw std::runtime_error("the weights " + path_ + " are cut short");
    return held_.data();
  }

 private:
  const char* embedded_ = nullptr;
  std::string path_;
  std::ifstream file_;
  std::vector<char> held_;
};

struct Launch {
  Owned<cl_kernel> kernel;
  const char* name;
  size_t items, group_size;
};

using Edits = std::vector<std::pair<std::string, std::string>>;

class Runtime {
 public:
  Runtime(const Needs& needs, std::vector<const char*> source, std::string options,
          const Edits& edits)
      : device(choose_device(needs)),
        context_(create("opening " + device.name, clCreateContext, nullptr, 1, &device.id, nullptr,
                        nullptr)),
        queue_(create("opening a queue", clCreateCommandQueue, context_.get(), device.id, 0)) {
    const auto rounding = device.fact<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
    if (rounding & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
      options += " -cl-fp32-correctly-rounded-divide-sqrt";
    if (source.empty()) return;
    program_ = create("reading the kernels", clCreateProgramWithSource, context_.get(),
                      static_cast<cl_uint>(source.size()), source.data(), nullptr);
    build(options);
    if (!edits.empty()) rebuild(options, edits);
  }

  // With a queue of its own, and the kernels and constants of `source`, which it may outlive.
  explicit Runtime(const Runtime* source)
      : device(source->device),
        context_(retained(clRetainContext, source->context_.get())),
        queue_(create("opening a queue", clCreateCommandQueue, context_.get(), device.id, 0)),
        program_(retained(clRetainProgram, source->program_.get())),
        constants_(source->constants_) {
    for (const auto& each : constants_) buffers_.push_back(retained(clRetainMemObject, each.second));
  }

  cl_mem allocate(size_t size, const void* contents = nullptr) {
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents && size ? CL_MEM_COPY_HOST_PTR : 0);
    buffers_.push_back(create("allocating " + std::to_string(size) + " bytes", clCreateBuffer,
                              context_.get(), flags, std::max<size_t>(size, 1),
                              size ? const_cast<void*>(contents) : nullptr));
    return buffers_.back().get();
  }

  cl_mem zeros(size_t size) { return allocate(size, std::vector<char>(size).data()); }

  cl_mem constant(Weights& weights, size_t offset, size_t size) {
    cl_mem& known = constants_[{offset, size}];
    return known ? known : known = allocate(size, weights.at(offset, size));
  }

  Launch bind(const char* name, size_t groups, size_t group_size, std::vector<cl_int> numbers,
              std::vector<cl_mem> buffers) {
    const std::string doing = std::string("preparing ") + name;
    auto kernel = create(doing, clCreateKernel, program_.get(), name);
    cl_uint position = 0;
    for (cl_int& x : numbers) check(clSetKernelArg(kernel.get(), position++, sizeof x, &x), doing);
    for (cl_mem& x : buffers) check(clSetKernelArg(kernel.get(), position++, sizeof x, &x), doing);
    return {std::move(kernel), name, groups * group_size, group_size};
  }

  void launch(const Launch& what) {
    const cl_int status = clEnqueueNDRangeKernel(queue_.get(), what.kernel.get(), 1, nullptr,
                                                 &what.items, &what.group_size, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) check(status, std::string("launching ") + what.name);
  }

  // Writes and reads end only with `finish`.
  void write(cl_mem target, const void* source, size_t size) {
    if (!size) return;
    if (!source) throw std::invalid_argument("an input is a null pointer");
    check(clEnqueueWriteBuffer(queue_.get(), target, CL_FALSE, 0, size, source, 0, nullptr, nullptr),
          "writing an input");
  }

  void read(void* target, cl_mem source, size_t size) {
    if (!size) return;
    if (!target) throw std::invalid_argument("an output is a null pointer");
    check(clEnqueueReadBuffer(queue_.get(), source, CL_FALSE, 0, size, target, 0, nullptr, nullptr),
          "reading a result");
  }

  void copy(cl_mem target, cl_mem source, size_t size, size_t row = 0) {
    if (!size) return;
    check(clEnqueueCopyBuffer(queue_.get(), source, target, 0, row * size, size, 0, nullptr, nullptr),
          "copying");
  }

  template <class T>
  void fill(cl_mem target, T value, size_t size) {
    if (!size) return;
    check(clEnqueueFillBuffer(queue_.get(), target, &value, sizeof value, 0, size, 0, nullptr,
                              nullptr),
          "filling a buffer");
  }

  bool holds(cl_mem condition) {
    char value = 0;
    read(&value, condition, 1);
    finish();
    return value;
  }

  // Kernels set an element of a status buffer when they meet a bad index.
  void check_status(cl_mem status, std::vector<const char*> faults) {
    std::vector<cl_int> flags(faults.size());
    read(flags.data(), status, flags.size() * sizeof(cl_int));
    finish();
    for (size_t n = 0; n < flags.size(); n++)
      if (flags[n]) throw std::out_of_range(faults[n]);
  }

  void finish() { check(clFinish(queue_.get()), "running on " + device.name); }

  // After an error, so that nothing still reads or writes the caller's memory.
  void drain() noexcept { clFinish(queue_.get()); }

  cl_context context() const { return context_.get(); }

  const Device device;

 private:
  void build(const std::string& options) {
    const cl_int status =
        clBuildProgram(program_.get(), 1, &device.id, options.c_str(), nullptr, nullptr);
    if (status != CL_SUCCESS)
      check(status, "building the kernels:\n" +
                        text(clGetProgramBuildInfo, program_.get(), device.id, CL_PROGRAM_BUILD_LOG));
  }

  // Some instructions can be reached only by editing the text that the driver has made.
  void rebuild(const std::string& options, const Edits& edits) {
    const std::string doing = "retargeting the kernels";
    size_t size = 0;
    check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
          doing);
    std::string binary(size, '\0');
    char* start = binary.data();
    check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof start, &start, nullptr), doing);
    for (const auto& [from, to] : edits)
      for (size_t at = 0; (at = binary.find(from, at)) != binary.npos; at += to.size())
        binary.replace(at, from.size(), to);
    size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    program_ = create(doing, clCreateProgramWithBinary, context_.get(), 1, &device.id, &size, &bytes,
                      nullptr);
    build(options);
  }

  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_program> program_;
  std::vector<Owned<cl_mem>> buffers_;
  std::map<std::pair<size_t, size_t>, cl_mem> constants_;  // by offset and size
};

}  // namespace revision_2
}  // namespace clave_runtime_1

#endif
