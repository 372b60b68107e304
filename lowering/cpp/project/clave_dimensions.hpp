// Finding a model's open dimensions from the numbers that a run meets. Models can share this file.
#ifndef CLAVE_DIMENSIONS_1_HPP
#define CLAVE_DIMENSIONS_1_HPP

#include <string>
#include <vector>

#include "clave_size.hpp"

namespace clave_runtime_1 {
inline namespace revision_2 {

using Lengths = std::vector<size_t>;

// A number that a size has turned out to be, and where, for messages.
struct Measured {
  int64_t number;
  std::string place;
};

inline Measured on_axis(const std::string& input, const Lengths& lengths, size_t axis) {
  const uint64_t beyond_any_range = uint64_t{1} << 61;
  return {static_cast<int64_t>(std::min<uint64_t>(lengths[axis], beyond_any_range)),
          "input '" + input + "' has " + std::to_string(lengths[axis]) + " on axis " +
              std::to_string(axis)};
}

struct Dimension : Size {
  Dimension(const char* name, int64_t lowest, int64_t highest, bool is_from_data)
      : name(name), lowest(lowest), highest(highest), is_from_data(is_from_data) {}

  void forget() { Size::operator=({}); }

  // Takes the value for which `factor * value + offset`, spelled as `formula`, is the number.
  void solve(const Measured& measured, Size factor = 1, Size offset = 0,
             const std::string& formula = "") {
    const int64_t step = factor.value(), rest = (measured.number - offset).value();
    if (!step) throw std::invalid_argument(measured.place + ", which does not tell " + formula);
    if (rest % step || rest / step < lowest || rest / step > highest) {
      const std::string whole = formula.empty() ? "" : "it should be " + formula + ", and ";
      throw std::invalid_argument(measured.place + ", but " + whole + "dimension '" + name +
                                  "' should be " + range());
    }
    Size::operator=(rest / step);
  }

  std::string range() const {
    if (highest == INT32_MAX) return ">= " + std::to_string(lowest);
    return "in " + std::to_string(lowest) + ".." + std::to_string(highest);
  }

  std::string name;
  int64_t lowest, highest;
  bool is_from_data;
};

// For a size whose dimensions are known already.
inline void require(const Measured& measured, Size size, const std::string& what) {
  if (size.value() != measured.number)
    throw std::invalid_argument(measured.place + ", but " + what + " is " +
                                std::to_string(size.value()));
}

// As "batch = 2, seq = 7".
inline std::string known_values(const std::vector<Dimension>& dimensions) {
  std::string text;
  for (const Dimension& each : dimensions)
    if (each.is_known())
      text += (text.empty() ? "" : ", ") + each.name + " = " + std::to_string(each.value());
  return text;
}

}  // namespace revision_2
}  // namespace clave_runtime_1

#endif
