// NumPy's .npy files, on a little-endian machine.
#ifndef CLAVE_NPY_HPP
#define CLAVE_NPY_HPP

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace npy {

using Shape = std::vector<size_t>;
constexpr size_t any_length = SIZE_MAX;

// A file holds the types that NumPy lacks in a wider one.
struct Format {
  std::string code;  // of the file's type, such as "f4"
  size_t bytes;      // of an element in the model
  std::vector<float> values;  // of each bit pattern, for a type of one byte that NumPy lacks

  size_t file_bytes() const { return std::stoul(code.substr(1)); }
  bool is_bfloat16() const { return code == "f4" && bytes == 2; }
};

inline std::string spelled(const Shape& shape) {
  std::string text = "(";
  for (size_t length : shape) text += length == any_length ? "?," : std::to_string(length) + ",";
  return text + ")";
}

inline std::string narrowed(const std::string& data, const Format& format) {
  if (format.values.empty() && !format.is_bfloat16()) return data;
  std::string result;
  for (size_t at = 0; at < data.size(); at += format.file_bytes()) {
    float value = format.code == "i1" ? static_cast<int8_t>(data[at]) : static_cast<uint8_t>(data[at]);
    if (format.code == "f4") std::memcpy(&value, &data[at], 4);
    if (format.is_bfloat16()) {
      uint32_t bits;
      std::memcpy(&bits, &value, 4);
      bits = std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
      result += {static_cast<char>(bits), static_cast<char>(bits >> 8)};
      continue;
    }
    const auto found = std::find_if(format.values.begin(), format.values.end(), [&](float x) {
      return std::isnan(value) ? std::isnan(x) : x == value && (x || std::signbit(x) == std::signbit(value));
    });
    if (found == format.values.end())
      throw std::invalid_argument("the input's type cannot hold " + std::to_string(value));
    result += static_cast<char>(found - format.values.begin());
  }
  return result;
}

inline std::string widened(const std::string& data, const Format& format) {
  if (format.values.empty() && !format.is_bfloat16()) return data;
  std::string result;
  for (size_t at = 0; at < data.size(); at += format.bytes) {
    if (format.is_bfloat16()) {
      result += {'\0', '\0', data[at], data[at + 1]};
      continue;
    }
    const float value = format.values[static_cast<uint8_t>(data[at]) % format.values.size()];
    if (format.code == "f4") result.append(reinterpret_cast<const char*>(&value), 4);
    else result += static_cast<char>(static_cast<int>(value));
  }
  return result;
}

inline std::string from_fortran_order(const std::string& data, const Shape& shape, size_t size) {
  std::string result(data.size(), '\0');
  for (size_t from = 0; from < data.size() / size; from++) {
    size_t rest = from, to = 0;
    for (size_t length : shape) to = to * length + rest % length, rest /= length;
    std::memcpy(&result[to * size], &data[from * size], size);
  }
  return result;
}

struct Array {
  Shape shape;
  std::string data;
};

// `wanted` may have `any_length` for an axis.
inline Array read_array(const std::string& path, const Format& format, const Shape& wanted) {
  const auto fail = [&](const std::string& why) { return std::invalid_argument(path + why); };
  std::ifstream file(path, std::ios::binary);
  if (!file) throw fail(" cannot be opened");
  char start[8] = {};
  uint32_t length = 0;
  file.read(start, 8).read(reinterpret_cast<char*>(&length), start[6] == 1 ? 2 : 4);
  if (!file || std::memcmp(start, "\x93NUMPY", 6) || length > 1 << 20) throw fail(" is no .npy file");
  std::string header(length, ' ');
  file.read(header.data(), length);
  header.erase(std::remove(header.begin(), header.end(), ' '), header.end());
  const auto field = [&](const std::string& key, char end) {
    const size_t at = header.find(key);
    if (at == header.npos) throw fail(" is no .npy file");
    return header.substr(at + key.size(), header.find(end, at + key.size()) - at - key.size());
  };

  const std::string type = field("'descr':'", '\'');
  if (type.empty() || type.substr(1) != format.code)
    throw fail(" has type " + type + ", but should have " + format.code);
  Shape shape;
  std::istringstream lengths(field("'shape':(", ')'));
  for (size_t each; lengths >> each; lengths.ignore()) shape.push_back(each);
  if (!lengths.eof()) throw fail(" is no .npy file");
  const auto fits = [](size_t given, size_t own) { return given == own || own == any_length; };
  if (!std::equal(shape.begin(), shape.end(), wanted.begin(), wanted.end(), fits))
    throw fail(" has shape " + spelled(shape) + ", but should have " + spelled(wanted));

  const size_t size = format.file_bytes();
  double claimed = size;  // which cannot overflow, as an integer could
  for (size_t each : shape) claimed *= each;
  if (!(claimed < 0x1p53)) throw fail(" is too large");
  const auto bytes = static_cast<size_t>(claimed);
  std::string data(bytes, '\0');
  if (!file.read(data.data(), static_cast<std::streamsize>(bytes))) throw fail(" is cut short");
  if (type[0] == '>')
    for (size_t at = 0; at < bytes; at += size) std::reverse(&data[at], &data[at] + size);
  if (field("'fortran_order':", ',') == "True") data = from_fortran_order(data, shape, size);
  return {shape, narrowed(data, format)};
}

inline std::string read(const std::string& path, const Format& format, const Shape& shape) {
  return read_array(path, format, shape).data;
}

inline void write(const std::string& path, const Format& format, const Shape& shape,
                  const std::string& data) {
  std::string header =
      "{'descr': '<" + format.code + "', 'fortran_order': False, 'shape': " + spelled(shape) + "}";
  header += std::string(63 - (10 + header.size()) % 64, ' ') + "\n";
  std::ofstream file(path, std::ios::binary);
  file << std::string("\x93NUMPY\1\0", 8) << static_cast<char>(header.size())
       << static_cast<char>(header.size() >> 8) << header << widened(data, format);
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace npy

#endif
